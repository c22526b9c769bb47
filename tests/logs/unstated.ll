; Functions that read registers and sizes which no dump declares. With llc 22:
;
;   for os in amdpal mesa3d; do
;     llc-22 -mtriple=amdgcn--$os -mcpu=gfx906 -print-after-all unstated.ll 2>&1 -o /dev/null | gzip -9n > unstated-$os.log.gz
;   done
declare amdgpu_gfx void @use(i32)
define amdgpu_cs_chain void @chain(i32 %x) {
  call amdgpu_gfx void @use(i32 %x)
  ret void
}

declare void @callee()
define amdgpu_kernel void @calls() {
  call void @callee()
  ret void
}

define amdgpu_ps void @shader(i32 %x) {
  %slot = alloca i32, addrspace(5)
  store volatile i32 %x, ptr addrspace(5) %slot
  ret void
}

@lds = addrspace(3) global [16 x i32] poison
define amdgpu_kernel void @size(ptr addrspace(1) %out) {
  %size = call i32 @llvm.amdgcn.groupstaticsize()
  store volatile i32 1, ptr addrspace(3) @lds
  store i32 %size, ptr addrspace(1) %out
  ret void
}

; No SGPR is free to keep a copy of EXEC in, so the prologue saves one of the caller's for that.
define i32 @crowded(i32 inreg %x) "amdgpu-num-sgpr"="40" "amdgpu-num-vgpr"="36" {
  call void @callee()
  call void asm sideeffect "", "~{s4},~{s5},~{s6},~{s7},~{s8},~{s9},~{s10},~{s11},~{s12},~{s13},~{s14},~{s15},~{s16},~{s17},~{s18},~{s19},~{s20},~{s21},~{s22},~{s23},~{s24},~{s25},~{s26},~{s27},~{s28},~{s29},~{s30},~{s31}"()
  ret i32 %x
}

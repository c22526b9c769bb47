// A kernel with a call, a tail call, a constant table, a table of pointers and a stack.
constant int squares[8] = {0, 1, 4, 9, 16, 25, 36, 49};
constant int primes[4] = {2, 3, 5, 7};
constant int *constant tables[2] = {squares, primes};

__attribute__((noinline, visibility("default"))) int look_up(int x) {
  return tables[x & 1][x >> 1 & 3];
}

__attribute__((noinline)) static int next(int x) { return look_up(x + 1); }

kernel void calls(global int *out, int scale) {
  int i = __builtin_amdgcn_workitem_id_x();
  volatile int kept[2] = {i, scale};
  out[i] = next(i) * kept[1] + squares[kept[0] & 7];
}

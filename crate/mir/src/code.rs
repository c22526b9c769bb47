//! The kinds of diagnostic. Each name is stable across releases, and listed in the manual.

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Code {
            $($variant,)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

impl std::fmt::Display for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

codes! {
    // Reading
    Syntax = "syntax",
    HeaderSyntax = "header-syntax",
    HeaderKey = "header-key",
    HeaderValue = "header-value",
    FalseProperty = "false-property",
    UnknownOpcode = "unknown-opcode",
    UnknownRegister = "unknown-register",
    UnknownSubRegister = "unknown-sub-register",
    UnknownClass = "unknown-class",
    UndefinedName = "undefined-name",
    IrSyntax = "ir-syntax",
    UndefinedBlock = "undefined-block",
    Redefinition = "redefinition",
    MissingClass = "missing-class",
    MissingType = "missing-type",
    ClassConflict = "class-conflict",
    UnallocatableClass = "unallocatable-class",
    BadFlag = "bad-flag",
    MissingImplicitOperand = "missing-implicit-operand",
    NamedWait = "named-wait",
    Assembly = "assembly",
    Object = "object",
    NoGpu = "no-gpu",
    Limit = "limit",

    // Texts that are not MIR
    LlvmIr = "llvm-ir",
    SourceCode = "source-code",
    OtherTarget = "other-target",
    OldSyntax = "old-syntax",
    NotText = "not-text",

    // Operands
    OperandCount = "operand-count",
    OperandKind = "operand-kind",
    RegisterClass = "register-class",
    SubRegister = "sub-register",
    UndefDefinition = "undef-definition",
    RenamableReserved = "renamable-reserved",
    BadTie = "bad-tie",
    TiedRegisters = "tied-registers",
    MultipleDefinitions = "multiple-definitions",
    CopySize = "copy-size",
    VectorToScalarCopy = "vector-to-scalar-copy",
    MemoryOperand = "memory-operand",
    InstructionFlag = "instruction-flag",
    InlineAsm = "inline-asm",
    DebugInfo = "debug-info",
    GenericRegister = "generic-register",
    GenericType = "generic-type",
    GenericOpcode = "generic-opcode",

    // Control flow
    AfterTerminator = "after-terminator",
    MissingSuccessor = "missing-successor",
    ExtraSuccessor = "extra-successor",
    DuplicateSuccessor = "duplicate-successor",
    FallThrough = "fall-through",
    PhiPosition = "phi-position",
    PhiPredecessor = "phi-predecessor",
    PhiMissingInput = "phi-missing-input",
    PhiFlag = "phi-flag",
    PhiLiveness = "phi-liveness",
    CallFrame = "call-frame",

    // Liveness
    UndefinedRegister = "undefined-register",
    UseAfterKill = "use-after-kill",
    UseAfterDead = "use-after-dead",
    UseAfterCall = "use-after-call",
    NotDominated = "not-dominated",
    AllocatableLiveIn = "allocatable-live-in",
    LiveInNotLiveOut = "live-in-not-live-out",

    // Rules of the GPU
    ConstantBus = "constant-bus",
    Literal = "literal",
    ExecRead = "exec-read",
    Alignment = "alignment",
    AgprOperand = "agpr-operand",
    Sdwa = "sdwa",
    Dpp = "dpp",
    DivScale = "div-scale",
    IndexedMove = "indexed-move",
    MemoryForm = "memory-form",
    ImageSize = "image-size",

    // Warnings
    UndefinedLanes = "undefined-lanes",
    DuplicateImplicit = "duplicate-implicit",
    ReplayedLoad = "replayed-load",
    SequenceOverlap = "sequence-overlap",
    SequenceRange = "sequence-range",
    MissingOpcode = "missing-opcode",
    ImmediateRange = "immediate-range",
    TooManyProblems = "too-many-problems",

    // The audit
    MissingWait = "missing-wait",
    PossibleWait = "possible-wait",
    StrictWait = "strict-wait",
    Hazard = "hazard",
    Unfinished = "unfinished",

    // Passes, machine code and the command
    Usage = "usage",
    NothingToCompare = "nothing-to-compare",
    File = "file",
    Reduce = "reduce",
    UnknownFeature = "unknown-feature",
    NoFunction = "no-function",
    UnknownFunction = "unknown-function",
    WrongStage = "wrong-stage",
    Unsupported = "unsupported",
    UnsupportedAtomic = "unsupported-atomic",
    BadBoolean = "bad-boolean",
    BooleanLeft = "boolean-left",
    OutOfRegisters = "out-of-registers",
    IllegalCopy = "illegal-copy",
    BadSubRegister = "bad-sub-register",
    BranchTooFar = "branch-too-far",
    UnexpandedPseudo = "unexpanded-pseudo",
    UnencodableOperand = "unencodable-operand",
    NoEncoding = "no-encoding",
    UnresolvedOperand = "unresolved-operand",
    InitialValue = "initial-value",
    UnsupportedSymbol = "unsupported-symbol",
    KernelArgument = "kernel-argument",
    ResourceLimit = "resource-limit",
    TargetId = "target-id",
    PalMetadata = "pal-metadata",
    BadLaunch = "bad-launch",
    ChangedResult = "changed-result",
    Undecided = "undecided",

    // The simulator
    UndefinedValue = "undefined-value",
    OutOfBounds = "out-of-bounds",
    LdsRace = "lds-race",
    NotModelled = "not-modelled",
    StepLimit = "step-limit",
    RunLimit = "run-limit",
    BadJump = "bad-jump",
    Trap = "trap",
}

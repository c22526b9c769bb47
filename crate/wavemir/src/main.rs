fn main() -> std::process::ExitCode {
    wavemir::cli::main()
}

fn main() -> std::process::ExitCode {
    yabby::main()
}

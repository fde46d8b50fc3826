//! What helps people type commands: examples, and shell completions.

use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;

pub const EXAMPLES: &str = "\
Examples:
  inspector serve                            # Serve from ./inspector-data, with no set-up
  inspector serve --demo                     # The same, with a small invented site to explore
  inspector serve --bucket s3://site         # Keep every write in S3, with the standard AWS_* variables
  inspector import --from old --dry-run      # Check that a site's JSON stores can be imported
  inspector schema                           # Print the schema, for a code generator

Flags can also be set as variables: --data-dir is INSPECTOR_DATA_DIR. `inspector help COMMAND` lists them.
The exit code is 0 for success, 1 for a failure, and 2 for a refusal or a wrong call.";

pub const INSTALLING_COMPLETIONS: &str = "\
Examples:
  inspector completions bash > ~/.local/share/bash-completion/completions/inspector
  inspector completions fish > ~/.config/fish/completions/inspector.fish
  inspector completions zsh > ~/.zfunc/_inspector    # with ~/.zfunc in fpath";

pub fn completions(shell: Shell) -> anyhow::Result<String> {
    // Not straight to standard output, since the generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "inspector", &mut script);
    Ok(String::from_utf8(script)?)
}

#[cfg(test)]
mod tests {
    use clap::{Parser, ValueEnum};

    use super::*;

    #[test]
    fn every_example_is_a_valid_call() {
        let lines = EXAMPLES.lines().chain(INSTALLING_COMPLETIONS.lines());
        let examples: Vec<_> = lines.filter(|line| line.starts_with("  inspector ")).collect();
        assert!(examples.len() > 5);
        for example in examples {
            let words = example.split_whitespace().take_while(|word| !["#", ">"].contains(word));
            Cli::try_parse_from(words).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
    }

    #[test]
    fn every_command_and_flag_has_help() {
        let mut commands = vec![Cli::command()];
        while let Some(command) = commands.pop() {
            assert!(command.get_about().is_some(), "{command} has no help");
            for flag in command.get_arguments() {
                assert!(flag.get_help().is_some(), "{} of {command} has no help", flag.get_id());
            }
            commands.extend(command.get_subcommands().cloned());
        }
    }

    #[test]
    fn every_shell_completes_commands_and_flags() {
        for shell in Shell::value_variants() {
            let script = completions(*shell).unwrap();
            assert!(script.contains("schema") && script.contains("data-dir"), "{shell}");
        }
    }
}

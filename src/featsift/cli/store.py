from featsift.cli.terminal import Commands


def add_commands(commands: Commands) -> None:
    pass

from featsift.cli import program

program()

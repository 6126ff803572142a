"""The command line: one module a command.

`--help` imports every command module, so those import the layers below inside functions.
"""

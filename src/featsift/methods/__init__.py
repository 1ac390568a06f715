"""The selection methods. `union` lists them all."""

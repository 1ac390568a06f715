"""The output folder: run folders, their artifacts and checks, and the published manifest."""

"""The output folder: run folders, artifacts and the published manifest."""

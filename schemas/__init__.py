"""The spec, the manifest and the Pandera contracts."""

from featsift.reading.text_table import block_rows  # TRANSITION

__all__ = ["block_rows"]

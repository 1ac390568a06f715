"""Tables that are not plain files. Their rows are copied to Parquet files, which are then read as any others."""

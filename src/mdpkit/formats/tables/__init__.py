"""Tables in files: CSV, workbooks and Parquet."""

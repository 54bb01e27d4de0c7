"""Work that is placed on a Dask cluster. Only the `cluster` extra brings Dask."""

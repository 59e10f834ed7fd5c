"""Records what a Trino server answers, and checks another server against the record."""

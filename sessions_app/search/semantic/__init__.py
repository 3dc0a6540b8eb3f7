"""Search by meaning. Its libraries are an extra, and are imported only once it is turned on."""

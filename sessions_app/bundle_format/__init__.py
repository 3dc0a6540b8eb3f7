"""The files of a bundle, shared by the exporter, the importer and the readers."""

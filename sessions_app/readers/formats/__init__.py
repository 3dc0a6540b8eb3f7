"""Record formats that several agents share."""

"""Running the package's plain-process code on Ray Data, Train and Tune."""

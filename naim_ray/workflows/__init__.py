"""The jobs that commands, estimators and the service share. Each is written once, and takes an `Executor`."""

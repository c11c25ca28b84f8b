"""The penalised regression of a fit: its solver, the selection of terms, and their bands."""

"""Finding the traits of photos that matter: candidates, their selection, their effects, names and maps."""

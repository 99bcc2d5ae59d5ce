"""akin-load: a file into a collection, as one request, so that it is stored whole or not at all."""

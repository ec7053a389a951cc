"""The JSON shapes, each defined once for every front end."""

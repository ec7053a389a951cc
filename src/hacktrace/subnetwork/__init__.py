"""The model at the waist: who sent how much to whom, and when. It knows no Bitcoin."""

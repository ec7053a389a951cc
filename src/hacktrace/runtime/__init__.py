"""What any program needs: safe writes, numba, user folders, HTTP, progress and workers."""

"""From kernel source to machine code. Only this package imports Numba, and only a cache miss imports it."""

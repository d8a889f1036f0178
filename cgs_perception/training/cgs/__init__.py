"""The class-geometry paper's three settings and its ablation, which `cgs train` runs."""

"""Image encodings, videos, bags, data sets and drawing."""

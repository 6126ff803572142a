"""Results as one HTML file. `pages` say what it holds, `charts` draw, and `html` lays it out."""

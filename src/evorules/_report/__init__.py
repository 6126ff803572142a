"""Results as text and as one HTML file.

Each subject makes the page of its own result, from `page`'s parts, `blocks` and `charts`, which
take plain data. Matplotlib and Jinja are imported only when a page is written.
"""

# pip builds the Python package, through setup.py. Here its files only go into the tarball.
EXTRA_DIST += MANIFEST.in pyproject.toml setup.py \
	$(srcdir)/src/python/ckpt/*.py src/python/ckpt/py.typed \
	$(srcdir)/examples/rocksdb/*.py

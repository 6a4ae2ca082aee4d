tidemark_component(python)
file(GLOB package_files CONFIGURE_DEPENDS tidemark/*.py)
tidemark_place_files(share/tidemark/python/tidemark ${package_files} tidemark/py.typed)
tidemark_place_files(share/tidemark/python/startup startup/sitecustomize.py)

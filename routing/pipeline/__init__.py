"""Each step of the pipeline has a module of its name here. `routing.hub` calls them in turn."""

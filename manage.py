#!/usr/bin/env python
from hubsite.cli import main

if __name__ == "__main__":
    main()

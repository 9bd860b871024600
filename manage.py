#!/usr/bin/env python
from pairlab.cli import main

if __name__ == "__main__":
    main()

"""Ten batches, and one printed metric."""

import sys

from tiny import Training

print(f"loss={Training(float(sys.argv[1])).train(10)}")

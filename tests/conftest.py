import os

# The tests run in parallel, and spare BLAS threads would only spin. Servers that they start inherit this.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

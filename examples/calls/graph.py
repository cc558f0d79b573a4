"""Four tasks on the quarters of two NumPy arrays. First: cc -shared -fPIC -O2 saxpy.c -o saxpy.so"""

import ctypes
import sys

import numpy

import heddle

compiled = ctypes.CDLL(sys.argv[1] if sys.argv[1:] else "./saxpy.so")
xs, ys = numpy.arange(1000, dtype=numpy.float32), numpy.ones(1000, numpy.float32)
with heddle.Runtime() as runtime:
    saxpy = runtime.kernel("void saxpy(int n, float a, const float *x, float *y)", cpu=compiled.saxpy)
    x, y = runtime.register(xs), runtime.register(ys)
    for start in range(0, 1000, 250):
        runtime.submit(saxpy, 250, 2.0, x[start : start + 250], y[start : start + 250])
print(ys[-1])

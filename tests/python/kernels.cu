/* The CUDA twin of saxpy(), for the Python package's test on a card. */
static __global__ void saxpy_on_card(int n, float a, const float *x, float *y)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] += a * x[i];
}

extern "C" int saxpy_cuda(int n, float a, const float *x, float *y, cudaStream_t stream)
{
    saxpy_on_card<<<n / 256 + 1, 256, 0, stream>>>(n, a, x, y);
    return cudaGetLastError();
}

/* Its CUkernel, or NULL. */
extern "C" void *saxpy_cukernel(void)
{
    cudaKernel_t kernel = nullptr;
    cudaGetKernel(&kernel, saxpy_on_card);
    return kernel;
}

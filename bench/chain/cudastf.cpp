/* The kernel chain on CUDASTF: on its stream back end, and built once by its graph back end and launched again. */
#include "bench/chain/harness.h"

#include <cuda/experimental/stf.cuh>

namespace stf = cuda::experimental::stf;

static stf::stream_ctx *streams;
static stf::logical_data<stf::slice<size_t>> *counter;
static cudaGraphExec_t executable;
static cudaStream_t stream;

static void on_streams()
{
    for (size_t i = 0; i < chain_length; i++)
        streams->task(counter->rw())->*[](cudaStream_t chosen, auto count) {
            REQUIRE(launch_increment(chosen, count.data_handle()));
        };
    REQUIRE(cudaStreamSynchronize(streams->fence()));
}

static void as_graph()
{
    REQUIRE(cudaGraphLaunch(executable, stream));
    REQUIRE(cudaStreamSynchronize(stream));
}

static void time_streams()
{
    stf::stream_ctx context;
    auto data = context.logical_data(stf::make_slice(create_device_counter(), 1), stf::data_place::device(0));
    streams = &context;
    counter = &data;
    time_chain("streams", on_streams, read_device_counter);
    context.finalize();
}

/* cuda_kernel() makes a kernel node, where task() would capture a child graph for each. */
static void time_graph()
{
    stf::graph_ctx context;
    auto data = context.logical_data(stf::make_slice(create_device_counter(), 1), stf::data_place::device(0));
    for (size_t i = 0; i < chain_length; i++)
        context.cuda_kernel(data.rw())->*[](auto count) {
            return stf::cuda_kernel_desc{increment_kernel, 1, 1, 0, count.data_handle()};
        };
    context.submit();
    auto graph = context.get_exec_graph();
    context.finalize();
    executable = *graph;
    stream = create_stream();
    time_chain("graph", as_graph, read_device_counter);
}

void entrant_run(void)
{
    time_streams();
    time_graph();
}

/* The CUDA driver over a mock of NVIDIA's, for what a working card cannot show: broken installations, busy cards, and
 * which calls it chooses. No GPU takes part. */
#include "drivers/cuda/api.h"
#include "drivers/driver.h"
#include "tests/drivers/support.h"

static struct {
    bool is_old;
    CUresult lookup, init, retain, rectangle;
    CUcomputemode mode;
    CUstreamCaptureMode capture_mode;
    CUcontext stack[4];
    int depth, contexts;
    char calls[128]; /* Of copies. */
} mock;

static char context_names[4];
enum { MAX_PITCH = 1000 };

static CUresult succeed(void)
{
    return CUDA_SUCCESS;
}

static CUresult init(unsigned flags)
{
    (void)flags;
    return mock.init;
}

static CUresult count_cards(int *count)
{
    *count = 1;
    return CUDA_SUCCESS;
}

static CUresult attribute(int *value, CUdevice_attribute which, CUdevice card)
{
    (void)card;
    *value = which == CU_DEVICE_ATTRIBUTE_COMPUTE_MODE ? (int)mock.mode : MAX_PITCH;
    return CUDA_SUCCESS;
}

static CUresult get(CUcontext *context)
{
    *context = mock.stack[mock.depth];
    return CUDA_SUCCESS;
}

static CUresult set(CUcontext context)
{
    mock.stack[mock.depth] = context;
    return CUDA_SUCCESS;
}

static CUresult push(CUcontext context)
{
    mock.depth++;
    return set(context);
}

static CUresult pop(CUcontext *context)
{
    *context = mock.stack[mock.depth--];
    return CUDA_SUCCESS;
}

static CUresult retain(CUcontext *context, CUdevice card)
{
    (void)card;
    *context = (CUcontext)&context_names[mock.contexts++];
    return mock.retain;
}

static CUresult create(CUcontext *context, unsigned flags, CUdevice card)
{
    (void)flags;
    retain(context, card);
    return push(*context);
}

static void note(const char *kind, size_t offset, size_t bytes)
{
    size_t length = strlen(mock.calls);
    snprintf(mock.calls + length, sizeof mock.calls - length, "%s %zu+%zu;", kind, offset, bytes);
}

static CUresult copy_run(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    (void)to, (void)stream;
    note("run", from, bytes);
    return mock.stack[mock.depth] == (CUcontext)context_names ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult copy_2d(const CUDA_MEMCPY2D *copy, CUstream stream)
{
    (void)stream;
    note(copy->srcMemoryType == CU_MEMORYTYPE_HOST ? "2d-host" : "2d", copy->srcPitch,
         copy->WidthInBytes * copy->Height);
    return mock.rectangle;
}

static CUresult copy_3d(const CUDA_MEMCPY3D_PEER *copy, CUstream stream)
{
    (void)stream;
    note("3d-peer", copy->srcPitch, copy->WidthInBytes * copy->Height * copy->Depth);
    return copy->srcContext != copy->dstContext ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult swap_mode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode before = mock.capture_mode;
    mock.capture_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

/* As while another thread captures in CUDA's default mode. */
static CUresult query(CUevent event)
{
    (void)event;
    return mock.capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

static CUresult look_up(const char *name, void **address, int version, cuuint64_t flags, const void *found)
{
    (void)version, (void)flags, (void)found;
    const struct cuda_api api = {.init = init,
                                 .card_count = count_cards,
                                 .card_attribute = attribute,
                                 .primary_retain = retain,
                                 .context_create = create,
                                 .context_get = get,
                                 .context_set = set,
                                 .context_push = push,
                                 .context_pop = pop,
                                 .capture_mode_swap = swap_mode,
                                 .event_query = query,
                                 .copy = copy_run,
                                 .copy_2d = copy_2d,
                                 .copy_peer_3d = copy_3d};
    void *function = NULL;
#define MATCH(member, symbol, version)                                                                                 \
    function = strcmp(name, #symbol) == 0 ? __extension__(void *) api.member : function;
    CUDA_FUNCTIONS(MATCH)
    if (mock.lookup == CUDA_SUCCESS)
        *address = function != NULL ? function : __extension__(void *) succeed;
    return mock.lookup;
}

void *fake_dlopen(void) __asm__("__wrap_dlopen");
void *fake_dlopen(void)
{
    return &mock;
}

void *fake_dlsym(void *library, const char *name) __asm__("__wrap_dlsym");
void *fake_dlsym(void *library, const char *name)
{
    return library == &mock && !mock.is_old && strcmp(name, "cuGetProcAddress_v2") == 0 ? __extension__(void *) look_up
                                                                                        : NULL;
}

static int reset(void **state)
{
    (void)state;
    memset(&mock, 0, sizeof mock);
    return 0;
}

/* What a runtime on the mock warns of, once it has started without a GPU. */
static const char *warning(void)
{
    static char text[1024];
    heddle_runtime *runtime = NULL;
    heddle_config config = {.cpus = 1, .gpus = 1, .machine = "", .models = HEDDLE_MODELS_PRIVATE};
    assert_int_equal(heddle_start(&config, &runtime), HEDDLE_OK);
    assert_int_equal(heddle_worker_count(runtime, HEDDLE_GPU), 0);
    snprintf(text, sizeof text, "%s", heddle_warning(runtime, 0) != NULL ? heddle_warning(runtime, 0) : "");
    assert_int_equal(heddle_stop(runtime), HEDDLE_OK);
    return text;
}

static void an_unusable_gpu_is_explained(void **state)
{
    (void)state;
    mock.retain = CUDA_ERROR_DEVICE_UNAVAILABLE;
    mock.mode = CU_COMPUTEMODE_EXCLUSIVE_PROCESS;
    assert_has(warning(), "exclusive");
    mock.init = CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
    assert_has(warning(), "match the kernel module");
    mock.lookup = CUDA_ERROR_STUB_LIBRARY;
    assert_has(warning(), "stub");
    mock.is_old = true;
    assert_has(warning(), "too old");
}

static struct driver_platform *platform;
static struct driver_device *first, *second;

static int open_split_card(void **state)
{
    char reason[256];
    int count = 0;
    size_t free_memory = 0;
    reset(state);
    return cuda_driver.open(NULL, &platform, &count, reason) != HEDDLE_OK ||
           cuda_driver.device_open(platform, 0, 0, &first, &free_memory, reason) != DRIVER_OK ||
           cuda_driver.device_open(platform, 0, 1, &second, &free_memory, reason) != DRIVER_OK;
}

static int close_card(void **state)
{
    (void)state;
    cuda_driver.device_close(first);
    cuda_driver.device_close(second);
    cuda_driver.close(platform);
    return mock.depth;
}

/* The calls that bring three columns of 8 bytes, from address 0, to the first device. */
static const char *calls_for(struct driver_device *from, size_t pitch)
{
    mock.calls[0] = '\0';
    struct copy copy = {{from, NULL, pitch, false}, {first, NULL, 8, false}, 8, 3};
    assert_int_equal(cuda_driver.copy(first, NULL, &copy), DRIVER_OK);
    assert_true(mock.depth == 0 && mock.stack[0] == NULL);
    return mock.calls;
}

static void a_copy_takes_the_fewest_calls_that_work(void **state)
{
    (void)state;
    assert_string_equal(calls_for(NULL, 8), "run 0+24;");
    assert_string_equal(calls_for(NULL, MAX_PITCH), "2d-host 1000+24;");
    assert_string_equal(calls_for(second, 16), "3d-peer 16+24;");
    assert_string_equal(calls_for(NULL, MAX_PITCH + 1), "run 0+8;run 1001+8;run 2002+8;");
    mock.rectangle = CUDA_ERROR_INVALID_VALUE;
    assert_string_equal(calls_for(first, 16), "2d 16+24;run 0+8;run 16+8;run 32+8;");
}

static int change_context(void *seen)
{
    get(seen);
    set(NULL);
    return 3;
}

static void a_launch_keeps_its_context(void **state)
{
    (void)state;
    CUcontext seen = NULL;
    int code = 0;
    assert_int_equal(cuda_driver.adopt_thread(second), DRIVER_OK);
    CUcontext adopted = mock.stack[0];
    set((CUcontext)context_names);
    assert_int_equal(cuda_driver.launch(second, NULL, change_context, &seen, &code), DRIVER_OK);
    assert_true(code == 3 && adopted != NULL && seen == adopted && mock.stack[0] == adopted);
}

static void the_programs_capture_stops_no_call(void **state)
{
    (void)state;
    assert_int_equal(cuda_driver.query(first, NULL), DRIVER_OK);
    assert_int_equal(mock.capture_mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
    assert_int_equal(cuda_driver.adopt_thread(first), DRIVER_OK);
    assert_int_equal(mock.capture_mode, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(an_unusable_gpu_is_explained, reset),
        cmocka_unit_test_setup_teardown(a_copy_takes_the_fewest_calls_that_work, open_split_card, close_card),
        cmocka_unit_test_setup_teardown(a_launch_keeps_its_context, open_split_card, close_card),
        cmocka_unit_test_setup_teardown(the_programs_capture_stops_no_call, open_split_card, close_card),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

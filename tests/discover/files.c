/* Hosts files, filters and this machine, through the public API. */
#include "tests/support/check.h"

#include <ftw.h>
#include <heddle/discover.h>
#include <heddle/lease.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static heddle_cluster *cluster;
static char path[32];

/* With ' for ". */
static void write_file(const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    for (; *text; text++)
        fputc(*text == '\'' ? '"' : *text, file);
    fclose(file);
}

static heddle_status discover(heddle_discover_desc desc)
{
    heddle_cluster_free(cluster);
    return heddle_discover(&desc, &cluster);
}

static heddle_status read_text(const char *text)
{
    write_file(text);
    return discover((heddle_discover_desc){.file = path});
}

static char *written(void)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    OK(heddle_cluster_write(cluster, stream));
    fclose(stream);
    return text;
}

static const char example[] =
    "{'version': 1, 'hosts': ["
    "{'name': 'ada', 'cores': 64, 'memory': '512GiB', 'link': '25GB/s', 'gpus': ["
    " {'name': 'H100 \\u00e9', 'sm': '9.0', 'memory': '80GiB', 'speed': 400, 'count': 2, 'peer_link': '400GB/s'},"
    " {'type': 'cuda', 'device': 5, 'sm': 7.5, 'memory': '16GB', 'uuid': 'GPU-1', 'leased': 0.5, 'virtual': true},"
    " {'type': 'GLX', 'port': 0, 'device': 0, 'x': -8, 'width': 8, 'height': 6, 'flags': 1},"
    " {'type': 'GLX', 'port': 0, 'device': 0, 'x': -8, 'width': 8, 'height': 6, 'flags': 8},"
    " {'type': 'WGL', 'port': 0, 'device': 0, 'x': -8, 'width': 4, 'height': 3}]},"
    "{'name': 'guest', 'session': 'vm', 'ssh': {'address': '::1', 'port': 2222, 'user': '_me', 'identity': '/a key',"
    " 'known_hosts': '/known'}}]}";

static void check_example(void)
{
    assert_int_equal(heddle_cluster_host_count(cluster), 2);
    const heddle_host *ada = heddle_cluster_host(cluster, 0), *guest = heddle_cluster_host(cluster, 1);
    assert_true(ada->cores == 64 && ada->memory == (size_t)512 << 30 && ada->network_bandwidth == 25e9 &&
                ada->gpu_count == 6);
    assert_true(strcmp(ada->session, "default") == 0 && !*ada->ssh_address);
    const heddle_host_gpu *const *gpus = ada->gpus;
    assert_string_equal(gpus[1]->model, "H100 \u00e9");
    assert_true(gpus[1]->device == 1 && gpus[1]->sm == 90 && gpus[1]->speed == 400 && gpus[1]->peer_bandwidth == 4e11);
    assert_true(gpus[2]->device == 5 && gpus[2]->sm == 75 && gpus[2]->leased == 0.5 && gpus[2]->is_virtual);
    assert_true(strcmp(gpus[2]->type, "CUDA") == 0 && gpus[2]->port == -1 && gpus[2]->memory == 16000000000);
    assert_true(gpus[3]->port == 0 && gpus[3]->x == -8 && gpus[3]->width == 8 && gpus[3]->flags == 1);
    assert_true(guest->gpu_count == 0 && guest->ssh_port == 2222 && strcmp(guest->ssh_address, "::1") == 0);
    assert_true(strcmp(guest->ssh_user, "_me") == 0 && strcmp(guest->ssh_identity, "/a key") == 0);
    assert_string_equal(guest->ssh_known_hosts, "/known");
    assert_null(heddle_cluster_host(cluster, 2));
}

TEST(a_file_is_read_and_written)
{
    OK(read_text(example));
    check_example();
    char *text = written();
    OK(read_text(text));
    free(text);
    check_example();
}

TEST(spelling_changes_nothing)
{
    OK(read_text("\xEF\xBB\xBF{\r\n\r\n'HOSTS': [{'Name': 'a', 'cores': '4', 'Memory': '1 kib'}]}\r\n"));
    assert_true(heddle_cluster_host(cluster, 0)->cores == 4 && heddle_cluster_host(cluster, 0)->memory == 1024);
}

TEST(a_mistake_is_named)
{
    static const char *const cases[][2] = {
        {"{'cores': 1}", "entry 1 of \"hosts\": \"name\" is missing"},
        {"{'name': 'a'}, {'name': 'A'}", "entry 2 of \"hosts\": \"A\" is listed twice"},
        {"{'name': '-a'}", "start with a letter or a digit, not \"-a\""},
        {"{'name': 'a', 'cpus': 1}", "unknown key \"cpus\""},
        {"{'name': 'a', 'link': '100Gb/s'}", "not bits"},
        {"{'name': 'a', 'ssh': {'user': '-l'}}", "in \"ssh\": \"user\" must be"},
        {"{'name': 'a', 'ssh': {'address': 'a b'}}", "\"address\" must be"},
        {"{'name': 'a', 'ssh': {'identity': 'key'}}", "an absolute path"},
        {"{'name': 'a', 'ssh': {'port': 65536}}", "from 1 to 65535"},
        {"{'name': 'a', 'gpus': [{'count': 2, 'uuid': 'GPU-1'}]}", "cannot share"},
        {"{'name': 'a', 'gpus': [{'count': 2}, {'device': 1}]}", "entry 2 of \"gpus\": two CUDA GPUs"},
        {"{'name': 'a'},", "line 1, column"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char text[128];
        snprintf(text, sizeof text, "{'hosts': [%s]}", cases[i][0]);
        EXPECT(HEDDLE_INVALID, read_text(text));
        EXPECT_MESSAGE(path);
        EXPECT_MESSAGE(cases[i][1]);
        assert_null(cluster);
    }
    EXPECT(HEDDLE_INVALID, read_text("{'racks': [], 'version': 2}"));
    EXPECT_MESSAGE("use a newer Heddle");
}

TEST(limits_are_exact)
{
    OK(read_text("{'hosts': [{'name': 'a', 'gpus': [{'count': 62}, {'type': 'GLX', 'count': 194}]}]}"));
    EXPECT(HEDDLE_LIMIT, read_text("{'hosts': [{'name': 'a', 'gpus': [{'count': 63}]}]}"));
    EXPECT(HEDDLE_LIMIT, read_text("{'hosts': [{'name': 'a', 'gpus': [{}, {'type': 'GLX', 'count': 256}]}]}"));
}

static const heddle_host *filter_example(const heddle_filter *filters, size_t count)
{
    write_file(example);
    OK(discover((heddle_discover_desc){.file = path, .filters = filters, .filter_count = count}));
    return heddle_cluster_host(cluster, 0);
}

TEST(each_filter_drops_its_own_kind)
{
    assert_string_equal(filter_example(&(heddle_filter){.keep = heddle_filter_session, .argument = "vm"}, 1)->name,
                        "guest");
    assert_null(filter_example(&(heddle_filter){.keep = heddle_filter_session, .argument = "other"}, 1));
    assert_int_equal(filter_example(&(heddle_filter){.keep = heddle_filter_session, .argument = ""}, 1)->gpu_count, 6);

    const heddle_host *ada = filter_example(&(heddle_filter){.keep = heddle_filter_duplicate, .argument = NULL}, 1);
    assert_true(ada->gpu_count == 5 && ada->gpus[3]->flags == 9 && strcmp(ada->gpus[4]->type, "WGL") == 0);
    ada = filter_example(&(heddle_filter){.keep = heddle_filter_mirror, .argument = NULL}, 1);
    assert_true(ada->gpu_count == 5 && strcmp(ada->gpus[4]->type, "GLX") == 0);

    assert_int_equal(filter_example(&(heddle_filter){.keep = heddle_filter_needs, .argument = NULL}, 1)->gpu_count, 3);
    heddle_needs needs[] = {{.sm = 75}, {.sm = 80}, {.memory = 16000000001}, {.sm = 100}, {.device = HEDDLE_CPU}};
    size_t kept[] = {3, 2, 2, 0, 0};
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
        assert_int_equal(
            filter_example(&(heddle_filter){.keep = heddle_filter_needs, .argument = &needs[i]}, 1)->gpu_count,
            kept[i]);
}

static bool keep_first_gpu(const heddle_host *host, const heddle_host_gpu *gpu, void *asked)
{
    ++*(int *)asked;
    return !gpu || host->gpu_count == 0;
}

TEST(filters_chain)
{
    int asked = 0;
    heddle_filter chain[] = {{.keep = heddle_filter_session, .argument = "default"},
                             {.keep = heddle_filter_needs, .argument = NULL},
                             {.keep = keep_first_gpu, .argument = &asked}};
    assert_int_equal(filter_example(chain, 3)->gpu_count, 1);
    assert_int_equal(heddle_cluster_host_count(cluster), 1);
    assert_int_equal(asked, 1 + 3);
}

static int remove_entry(const char *entry, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(entry);
}

/* As hwloc shows two cores with memory of their own, when the cpuset leaves one out. */
static void pretend_one_core_of_two(void)
{
    static const char *const objects[][4] = {
        {"Machine", "0x1", "0x3", "allowed_cpuset=\"0x1\" allowed_nodeset=\"0x3\">"},
        {"Core", "0x1", "0x1", ">"},
        {"NUMANode", "0x1", "0x1", "os_index=\"0\"/>"},
        {"PU", "0x1", "0x1", "os_index=\"0\"/></object>"},
        {"Core", "0x0", "0x2", ">"},
        {"NUMANode", "0x0", "0x2", "os_index=\"1\"/></object></object></topology>"}};
    int file = memfd_create("topology", MFD_CLOEXEC);
    dprintf(file, "<topology version=\"2.0\">\n");
    for (size_t i = 0; i < sizeof objects / sizeof *objects; i++)
        dprintf(file,
                "<object type=\"%s\" cpuset=\"%s\" complete_cpuset=\"%s\" nodeset=\"%s\" complete_nodeset=\"%s\" %s\n",
                objects[i][0], objects[i][1], objects[i][1], objects[i][2], objects[i][2], objects[i][3]);
    char name[32];
    snprintf(name, sizeof name, "/proc/self/fd/%d", file);
    setenv("HWLOC_XMLFILE", name, true);
}

TEST(this_machine_has_its_inventory_and_leases)
{
    char locks[] = "/tmp/heddle-locks-XXXXXX", name[256] = "";
    assert_non_null(mkdtemp(locks));
    setenv("HEDDLE_LOCK_DIR", locks, 1);
    setenv("HEDDLE_MACHINE", path, 1);
    unsetenv("CUDA_VISIBLE_DEVICES");
    write_file("{'gpus': [{'name': 'Small', 'sm': '8.6', 'memory': '4MiB', 'count': 3}]}");
    heddle_lease *whole = NULL, *share = NULL;
    OK(heddle_lease_acquire(&(heddle_lease_desc){.among = 1}, &whole));
    OK(heddle_lease_acquire(&(heddle_lease_desc){.among = 2, .share = true, .needs.memory = 1 << 20}, &share));
    pretend_one_core_of_two();
    OK(discover((heddle_discover_desc){.modules = HEDDLE_DISCOVER_CUDA}));
    unsetenv("HWLOC_XMLFILE");
    heddle_lease_release(whole);
    heddle_lease_release(share);
    assert_int_equal(nftw(locks, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);

    const heddle_host *host = heddle_cluster_host(cluster, 0);
    gethostname(name, sizeof name - 1);
    assert_string_equal(host->name, name);
    assert_true(host->is_local && strcmp(host->session, "local") == 0 && host->cores == 1 && host->memory > 0);
    assert_int_equal(host->gpu_count, 3);
    assert_true(host->gpus[0]->leased == 1 && host->gpus[1]->leased == 0.25 && host->gpus[2]->leased == 0);
    assert_true(host->gpus[2]->sm == 86 && host->gpus[2]->is_virtual && strcmp(host->gpus[2]->model, "Small") == 0);
}

TEST(misuse_is_refused)
{
    EXPECT(HEDDLE_INVALID, heddle_discover(NULL, NULL));
    EXPECT(HEDDLE_INVALID, discover((heddle_discover_desc){.modules = 8}));
    EXPECT(HEDDLE_INVALID, discover((heddle_discover_desc){.file = path, .filter_count = 1}));
    EXPECT(HEDDLE_INVALID, heddle_cluster_write(NULL, stdout));
    write_file(example);
    struct {
        heddle_discover_desc desc;
        long newer;
    } grown = {{.file = path}, 1};
    EXPECT(HEDDLE_INVALID, heddle_discover_sized(&grown.desc, sizeof grown, &cluster));
    grown.newer = 0;
    OK(heddle_discover_sized(&grown.desc, sizeof grown, &cluster));
}

int main(void)
{
    snprintf(path, sizeof path, "/proc/self/fd/%d", memfd_create("hosts", MFD_CLOEXEC));
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_file_is_read_and_written),
                                       cmocka_unit_test(spelling_changes_nothing),
                                       cmocka_unit_test(a_mistake_is_named),
                                       cmocka_unit_test(limits_are_exact),
                                       cmocka_unit_test(each_filter_drops_its_own_kind),
                                       cmocka_unit_test(filters_chain),
                                       cmocka_unit_test(this_machine_has_its_inventory_and_leases),
                                       cmocka_unit_test(misuse_is_refused)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    heddle_cluster_free(cluster);
    return failures;
}

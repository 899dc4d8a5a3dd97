// An input is an artifact. HDF5 guards its own structures with checksums, so a mutation changes one
// field of one row of a dataset, where tluforge alone can notice. If the artifact has weights, the
// commands go on to bound its net, to print it and to run it.
#include <hdf5.h>

#include "io/hdf5/artifact.h"
#include "io/hdf5/schema.h"
#include "src/exec/samples.h"
#include "tests/fuzz/fuzz.h"

// Anyone can compute a seal again, so the linker sends the commands that ask for one past it.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
TluArtifact *__wrap_tlu_artifact_open_intact(const char *path, GError **error);
TluArtifact *__wrap_tlu_artifact_open_intact(const char *path, GError **error) {
    return tlu_artifact_open(path, error);
}

bool __wrap_tlu_artifact_is_intact(const TluArtifact *artifact);
bool __wrap_tlu_artifact_is_intact(G_GNUC_UNUSED const TluArtifact *artifact) {
    return true;
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

// Runs the net on zeros, if all its tensors are small.
static void run_net(TluArtifact *artifact, const TluNet *net, const TluKernel *kernel) {
    enum { SMALL = 1 << 14 };
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(GError) error = NULL;
    const TluTensor **inputs = tlu_new(arena, const TluTensor *, net->inputs->len);
    for (guint i = 0, k = 0; i < net->nodes->len; i++) {
        const TluNetNode *node = tlu_net_node(net, i);
        if ((uint64_t)tlu_shape_count(&node->shape) > SMALL ||
            (node->op == TLU_NET_INPUT && !tlu_type_bits(node->type)))
            return;
        if (node->op == TLU_NET_INPUT)
            inputs[k++] = tlu_tensor_new(arena, tlu_array_type(node), &node->shape);
    }
    TluExecution execution = {net, tlu_artifact_plan(artifact), tlu_artifact_store(artifact),
                              kernel, .wanted = net->outputs};
    const TluExecutor *executor = tlu_executor_new(arena, &execution, &error);
    if (executor)
        tlu_samples_run(arena, executor, inputs, NULL, &(TluOutcome){0}, &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_write("in.h5", data, size);
    g_autoptr(GError) error = NULL;
    g_autoptr(TluArtifact) artifact = tlu_artifact_open("in.h5", &error);
    if (!artifact || !fuzz_command(tlu_command_inspect, "in.h5") ||
        !fuzz_is_small(tlu_artifact_plan(artifact)))
        return 0;
    fuzz_command(tlu_command_inspect, "in.h5 --net");
    fuzz_command(tlu_command_verify, "in.h5 --json");
    fuzz_command(tlu_command_diff, "fixture.h5 in.h5");
    fuzz_command(tlu_command_report, "in.h5 -o out.html");
    fuzz_export(tlu_artifact_plan(artifact), "in.h5");
    g_autoptr(TluArena) arena = tlu_arena_new();
    const TluNet *net =
        tlu_artifact_has_weights(artifact) ? tlu_artifact_net(artifact, &error) : NULL;
    if (net)
        run_net(artifact, net, fuzz_start(arena, "in.h5")->workers->census.kernel);
    return 0;
}

typedef struct {
    size_t offset, width;
    bool is_real;
} Place;

// Narrows the place from a row to one number in it.
static Place choose_number(GRand *random, hid_t row, Place place) {
    bool is_record = H5Tget_class(row) == H5T_COMPOUND;
    unsigned column = is_record ? (unsigned)fuzz_below(random, (size_t)H5Tget_nmembers(row)) : 0;
    g_auto(TluHandle) member = is_record ? H5Tget_member_type(row, column) : H5Tcopy(row);
    g_auto(TluHandle) element =
        H5Tget_class(member) == H5T_ARRAY ? H5Tget_super(member) : H5Tcopy(member);
    place.width = H5Tget_class(element) == H5T_STRING ? 1 : H5Tget_size(element);
    place.offset += (is_record ? H5Tget_member_offset(row, column) : 0) +
                    place.width * fuzz_below(random, H5Tget_size(member) / place.width);
    place.is_real = H5Tget_class(element) == H5T_FLOAT;
    return place;
}

// It has no width if the choice falls on no row.
static Place choose_place(GRand *random, hid_t file) {
    static const char *const OF_NET[] = {"/net_nodes", "/net_words", "/net_words",
                                         TLU_WEIGHTS_PATH};
    H5G_info_t root;
    if (H5Gget_info(file, &root) < 0)
        return (Place){0};
    hid_t object = g_rand_boolean(random)
                       ? H5Oopen(file, fuzz_pick(random, OF_NET), H5P_DEFAULT)
                       : H5Oopen_by_idx(file, "/", H5_INDEX_NAME, H5_ITER_INC,
                                        fuzz_below(random, root.nlinks), H5P_DEFAULT);
    Place place = {.offset = H5Dget_offset(object)};
    g_auto(TluHandle) row = H5Dget_type(object);
    size_t rows = place.offset == HADDR_UNDEF ? 0 : H5Dget_storage_size(object) / H5Tget_size(row);
    H5Oclose(object);
    if (rows == 0)
        return (Place){0};
    place.offset += fuzz_below(random, rows) * H5Tget_size(row);
    return choose_number(random, row, place);
}

// The bytes of a dataset within the file's, or none.
static TluRows bytes_of(hid_t file, const char *path, uint8_t *data) {
    g_auto(TluHandle) dataset = H5Dopen2(file, path, H5P_DEFAULT);
    haddr_t offset = H5Dget_offset(dataset);
    return offset == HADDR_UNDEF ? (TluRows){0}
                                 : (TluRows){data + offset, H5Dget_storage_size(dataset), 1};
}

// Anyone can compute the hashes of the weights again, too.
static void hash_weights(TluRows index, TluRows weights) {
    g_autoptr(TluHasher) hasher = tlu_hasher_new();
    uint64_t first = 0, size;
    for (size_t at = 0; weights.count && at < index.count;
         at += sizeof size + sizeof(TluHash), first += size) {
        uint8_t *row = tlu_rows_at(&index, at, sizeof size + sizeof(TluHash));
        if (!row)
            return;
        memcpy(&size, row, sizeof size);
        if (!tlu_rows_at(&weights, first, size))
            return;
        tlu_hasher_add(hasher, tlu_rows_at(&weights, first, size), size);
        TluHash hash = tlu_hasher_finish(hasher);
        memcpy(row + sizeof size, &hash, sizeof hash);
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, G_GNUC_UNUSED size_t most,
                               unsigned seed) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    fuzz_write("parent.h5", data, size);
    tlu_hdf5_start();
    hid_t file = H5Fopen("parent.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
    Place place = {0};
    for (int tries = 0; tries < 100 && !place.width; tries++)
        place = choose_place(random, file);
    TluRows index = bytes_of(file, "/weight_index", data),
            weights = bytes_of(file, TLU_WEIGHTS_PATH, data);
    H5Fclose(file);
    union {
        int64_t integer;
        double real;
    } value = {0};
    memcpy(&value, data + place.offset, place.width);
    if (place.is_real)
        value.real = fuzz_real(random, value.real);
    else
        value.integer = fuzz_integer(random, value.integer);
    memcpy(data + place.offset, &value, place.width);
    hash_weights(index, weights);
    return size;
}

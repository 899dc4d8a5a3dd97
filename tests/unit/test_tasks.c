// Tasks, the thread pool, and the loop that runs a scheduler on it.
#include "src/task/thread_pool.h"
#include "tests/shim/shim.h"

enum { COUNT = 500, NEVER = -1 };

static bool square(TluReader *input, G_GNUC_UNUSED const TluKernel *kernel, GByteArray *output,
                   GError **error) {
    int64_t number = *tlu_wire_get(input, int64_t, 1);
    tlu_wire_put(output, &(int64_t){number * number}, sizeof number);
    return number >= 0 || tlu_system_error(error, "%d is negative", (int)number);
}

static const TluTaskKind KINDS[] = {{"square", square}, {NULL, NULL}};

// Sums the squares of the numbers below its total. Each task's owner is its number.
typedef struct {
    TluScheduler scheduler;
    const char *kind;
    int64_t bad, signal_at; // the tasks at which it sends a negative number, and gets a signal
    int64_t sent, sum, most_running;
    volatile sig_atomic_t caught;
} Summer;

static bool next(TluScheduler *scheduler, GByteArray **task, G_GNUC_UNUSED GError **error) {
    Summer *self = (Summer *)scheduler;
    if (self->sent == (int64_t)scheduler->total)
        return true;
    *task = tlu_task_new(self->kind);
    tlu_task_head(*task)->owner = (uint32_t)self->sent;
    tlu_wire_put(*task, &(int64_t){self->sent == self->bad ? -7 : self->sent}, sizeof(int64_t));
    self->caught = self->sent++ == self->signal_at;
    self->most_running = MAX(self->most_running, self->sent - (int64_t)scheduler->done);
    return true;
}

static bool take(TluScheduler *scheduler, const GByteArray *reply, GError **error) {
    TluReader output;
    if (!tlu_reply_open(reply, &output, error))
        return false;
    int64_t value = *tlu_wire_get(&output, int64_t, 1), owner = tlu_task_head(reply)->owner;
    EXPECT_EQ(value, owner * owner);
    EXPECT(!tlu_wire_has_more(&output));
    ((Summer *)scheduler)->sum += value;
    scheduler->done++;
    return true;
}

static Summer summer(void) {
    return (Summer){{next, take, "summing", .total = COUNT}, "square", NEVER, .signal_at = NEVER};
}

// A reply that an earlier scheduler had left behind would spoil the sum.
static void expect_right_sum(TluWorkers *workers) {
    Summer self = summer();
    EXPECT(tlu_workers_run(workers, &self.scheduler, NULL, NULL));
    EXPECT_EQ(self.sum, (COUNT - 1) * COUNT * (2 * COUNT - 1) / 6.0);
    EXPECT_EQ(workers->census.traffic.tasks, COUNT);
    EXPECT_EQ(self.most_running, MIN(COUNT, TLU_TASKS_A_THREAD * workers->census.threads));
}

TEST(Tasks, EachRunsOnceAndNoMoreAreSentThanThereIsRoomFor) {
    g_autoptr(TluThreadPool) pool = tlu_thread_pool_new(KINDS, NULL);
    expect_right_sum(pool);
}

TEST(Tasks, AnErrorKeepsItsStatusAndItsMessageAndLeavesTheWorkersIdle) {
    g_autoptr(TluThreadPool) pool = tlu_thread_pool_new(KINDS, NULL);
    g_autoptr(GError) error = NULL;
    Summer self = summer();
    self.bad = 40;
    EXPECT(!tlu_workers_run(pool, &self.scheduler, NULL, &error));
    EXPECT(g_error_matches(error, TLU_ERROR, TLU_SYSTEM) &&
           g_str_equal(error->message, "-7 is negative"));
    expect_right_sum(pool);
}

TEST(Tasks, AnUnknownKindIsRefusedByName) {
    g_autoptr(TluThreadPool) pool = tlu_thread_pool_new(KINDS, NULL);
    g_autoptr(GError) error = NULL;
    Summer self = summer();
    self.kind = "cube";
    EXPECT(!tlu_workers_run(pool, &self.scheduler, NULL, &error) &&
           strstr(error->message, "'cube'"));
}

TEST(Tasks, ASignalStopsNewTasksButLosesNoReply) {
    for (int64_t last = 40; last < COUNT; last += COUNT - 41) {
        g_autoptr(TluThreadPool) pool = tlu_thread_pool_new(KINDS, NULL);
        g_autoptr(GError) error = NULL;
        Summer self = summer();
        self.signal_at = last;
        pool->caught = &self.caught;
        EXPECT_EQ(tlu_workers_run(pool, &self.scheduler, NULL, &error), last == COUNT - 1);
        EXPECT_EQ(g_error_matches(error, TLU_ERROR, TLU_INTERRUPTED), last < COUNT - 1);
        EXPECT_EQ(self.scheduler.done, last + 1);
    }
}

typedef struct {
    TluProgress progress;
    uint64_t done;
} Meter;

static void report(TluProgress *progress, const char *activity, uint64_t done, uint64_t total) {
    EXPECT(g_str_equal(activity, "summing") && done >= ((Meter *)progress)->done && total == COUNT);
    ((Meter *)progress)->done = done;
}

TEST(Tasks, ProgressRisesToTheTotal) {
    g_autoptr(TluThreadPool) pool = tlu_thread_pool_new(KINDS, NULL);
    Summer self = summer();
    Meter meter = {{report, "task"}, 0};
    EXPECT(tlu_workers_run(pool, &self.scheduler, &meter.progress, NULL));
    EXPECT_EQ(meter.done, COUNT);
}

TEST(Wire, AlignsEachPartAndGivesNothingPastTheEnd) {
    g_autoptr(GByteArray) message = g_byte_array_new();
    tlu_wire_put_text(message, "nine long");
    tlu_wire_put(message, (double[]){1.5, -2}, 2 * sizeof(double));
    TluReader reader = tlu_wire_open(message);
    EXPECT(g_str_equal(tlu_wire_get_text(&reader), "nine long"));
    EXPECT(!tlu_wire_get(&reader, double, 3));
    const double *numbers = tlu_wire_get(&reader, double, 2);
    EXPECT((uintptr_t)numbers % _Alignof(double) == 0 && numbers[0] == 1.5 && numbers[1] == -2);
    EXPECT(!tlu_wire_has_more(&reader) && !tlu_wire_get(&reader, char, 1));
}

TEST(Wire, AnEmptyMessageGivesNothing) {
    g_autoptr(GByteArray) message = g_byte_array_new();
    TluReader reader = tlu_wire_open(message);
    EXPECT(!tlu_wire_has_more(&reader) && !tlu_wire_get(&reader, uint32_t, 1) &&
           !tlu_wire_get_text(&reader));
}

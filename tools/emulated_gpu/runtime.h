// What CUDA gives a kernel, for g++. Each thread of a block is a fibre that runs until its next
// barrier, so a missing barrier gives wrong results at once. Every other launch takes the blocks
// and threads in reverse order, which shows the races that one order would hide.
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#define __global__
#define __launch_bounds__(threads, blocks)
#define __shared__ static

static struct { unsigned x; } threadIdx, blockIdx;
static int min(int a, int b) { return a < b ? a : b; }
static int max(int a, int b) { return a > b ? a : b; }
static double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }

static void *scheduler[5], *fibres[THREADS][5];
static void (*run_thread)(const char*);
static const char* arguments;
static int finished;

// swapcontext would make a system call each time, so it only starts the fibres.
__attribute__((noinline)) static void jump(void** to) { __builtin_longjmp(to, 1); }
static void pass(void** from, void** to) {
    if (!__builtin_setjmp(from)) jump(to);
}
static void __syncthreads() { pass(fibres[threadIdx.x], scheduler); }

static void fibre() {
    for (;; finished++) {
        __syncthreads();
        run_thread(arguments);
    }
}

static void start_fibre() {
    ucontext_t context;
    getcontext(&context);
    // Each module keeps its stacks. If they were reserved, a few hundred would make fork fail.
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    context.uc_stack.ss_size = 1 << 18;
    context.uc_stack.ss_sp = mmap(0, context.uc_stack.ss_size, PROT_READ | PROT_WRITE, flags, -1, 0);
    makecontext(&context, fibre, 0);
    if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

static void launch(int blocks) {
    static unsigned launches;
    for (threadIdx.x = 0; !launches && threadIdx.x < THREADS; threadIdx.x++) start_fibre();
    const bool reverse = __builtin_parity(launches++);
    for (int block = 0; block < blocks; block++) {
        blockIdx.x = reverse ? blocks - 1 - block : block;
        for (finished = 0; !finished;) {
            for (int thread = 0; thread < THREADS; thread++) {
                threadIdx.x = reverse ? THREADS - 1 - thread : thread;
                pass(scheduler, fibres[threadIdx.x]);
            }
            if (finished % THREADS) abort();  // only some threads came to a barrier
        }
    }
}

// Each argument lies in a slot of 8 bytes.
template <typename... Types>
static void unpack(void (*kernel)(Types...), const char* slots) {
    struct Call {
        Call(void (*kernel)(Types...), Types... values) { kernel(values...); }
    };
    Call{kernel, *(Types*)((slots += 8) - 8)...};
}

#define LAUNCHER(kernel)                                          \
    extern "C" void launch_##kernel(int blocks, const char* slots) { \
        run_thread = [](const char* own) { unpack(kernel, own); };   \
        arguments = slots;                                        \
        launch(blocks);                                           \
    }

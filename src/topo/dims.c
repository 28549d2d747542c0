// MPI_Dims_create. Of all ways to factor a number, it takes one whose largest and smallest factors
// are closest. Ties go to the greatest smallest factor, then the greatest next one, and so on.
#include "object/error.h"
#include "topo/topo_api.h"

#include <limits.h>
#include <string.h>

// No int has more divisors than the 1,600 of 2095133040, or more than 30 prime factors.
enum { MOST_DIVISORS = 1600, MOST_FACTORS = 31 };

struct search {
    int divisors[MOST_DIVISORS]; // ascending
    int divisor_count;
    int slots;
    int factors[MOST_FACTORS], best[MOST_FACTORS]; // descending
    int best_spread;
};

static void list_divisors(struct search *search, int number)
{
    int count = 0;
    for (int divisor = 1; divisor <= number / divisor; divisor++)
        if (number % divisor == 0)
            search->divisors[count++] = divisor;
    for (int i = count - 1; i >= 0; i--)
        if (number / search->divisors[i] != search->divisors[i])
            search->divisors[count++] = number / search->divisors[i];
    search->divisor_count = count;
}

// Stops multiplying once the result exceeds INT_MAX.
static int64_t power(int64_t base, int exponent)
{
    int64_t result = 1;
    while (exponent-- > 0 && result <= INT_MAX)
        result *= base;
    return result;
}

static int count_prime_factors(const struct search *search, int number)
{
    int count = 0;
    for (int i = 1; number > 1; i++)
        for (; number % search->divisors[i] == 0; count++)
            number /= search->divisors[i];
    return count;
}

// Breaks a tie: compares the factors with the best so far, from the smallest up.
static bool wins_tie(const struct search *search)
{
    int slot = search->slots - 1;
    while (slot > 0 && search->factors[slot] == search->best[slot])
        slot--;
    return search->factors[slot] > search->best[slot];
}

static void note_if_best(struct search *search)
{
    const int spread = search->factors[0] - search->factors[search->slots - 1];
    if (spread < search->best_spread || (spread == search->best_spread && wins_tie(search))) {
        search->best_spread = spread;
        memcpy(search->best, search->factors, sizeof search->best);
    }
}

// Tries each way to factor `rest` into the slots from `slot` on, with the first `usable` divisors.
static void fill(struct search *search, int slot, int rest, int usable)
{
    if (slot == search->slots) {
        note_if_best(search);
        return;
    }
    const int later = search->slots - slot - 1;
    for (int i = 0; i < usable && search->divisors[i] <= rest; i++) {
        const int factor = search->factors[slot] = search->divisors[i];
        if (rest % factor || power(factor, later) < rest / factor)
            continue;
        // To match the best spread, each later factor must be at least `least`. If `rest` is too
        // small for that, a larger factor in this slot only makes it worse.
        const int least = search->factors[0] - search->best_spread;
        if (least > 0 && power(least, later) > rest / factor)
            return;
        // With more slots left than prime factors, the last would get 1.
        if (least > 1 && later > count_prime_factors(search, rest / factor))
            continue;
        fill(search, slot + 1, rest / factor, i + 1);
    }
}

int lu_dims_create(int nnodes, int ndims, int *dims)
{
    int rest = nnodes, open = 0;
    for (int axis = 0; axis < ndims; axis++) {
        if (dims[axis] && rest % dims[axis])
            return error_set(MPI_ERR_DIMS,
                             "dims[%d] is %d; the product of the given dims must divide nnodes, %d",
                             axis, dims[axis], nnodes);
        rest /= dims[axis] ? dims[axis] : 1;
        open += !dims[axis];
    }
    if (!open && rest != 1)
        return error_set(MPI_ERR_DIMS, "no entry of dims is 0, so their product must be nnodes, %d",
                         nnodes);
    if (!open)
        return MPI_SUCCESS;
    struct search search = {.slots = (int)min64(open, MOST_FACTORS), .best_spread = INT_MAX};
    list_divisors(&search, rest);
    fill(&search, 0, rest, search.divisor_count);
    for (int axis = 0, slot = 0; axis < ndims; axis++)
        if (!dims[axis])
            dims[axis] = slot < search.slots ? search.best[slot++] : 1;
    return MPI_SUCCESS;
}

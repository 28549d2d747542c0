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
    int factor_count;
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

// Compares the factors with the best so far, from the smallest up.
static bool wins_tie(const struct search *search)
{
    int index = search->factor_count - 1;
    while (index > 0 && search->factors[index] == search->best[index])
        index--;
    return search->factors[index] > search->best[index];
}

static void note_if_best(struct search *search)
{
    const int spread = search->factors[0] - search->factors[search->factor_count - 1];
    if (spread < search->best_spread || (spread == search->best_spread && wins_tie(search))) {
        search->best_spread = spread;
        memcpy(search->best, search->factors, sizeof search->best);
    }
}

// Tries each way to make `rest` the product of factors[index] on, from the first `usable` divisors.
static void fill(struct search *search, int index, int rest, int usable)
{
    if (index == search->factor_count) {
        note_if_best(search);
        return;
    }
    const int later = search->factor_count - index - 1;
    for (int i = 0; i < usable && search->divisors[i] <= rest; i++) {
        const int factor = search->factors[index] = search->divisors[i];
        if (rest % factor || power(factor, later) < rest / factor)
            continue;
        // To match the best spread, each later factor must be at least `least`. If `rest` is too
        // small for that, a larger factor here only makes it worse.
        const int least = search->factors[0] - search->best_spread;
        if (least > 0 && power(least, later) > rest / factor)
            return;
        // With more factors to choose than `rest / factor` has primes, the last would be 1.
        if (least > 1 && later > count_prime_factors(search, rest / factor))
            continue;
        fill(search, index + 1, rest / factor, i + 1);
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
    struct search search = {.factor_count = (int)min64(open, MOST_FACTORS), .best_spread = INT_MAX};
    list_divisors(&search, rest);
    fill(&search, 0, rest, search.divisor_count);
    for (int axis = 0, index = 0; axis < ndims; axis++)
        if (!dims[axis])
            dims[axis] = index < search.factor_count ? search.best[index++] : 1;
    return MPI_SUCCESS;
}

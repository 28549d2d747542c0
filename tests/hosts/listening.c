// Talks to all other ranks, and prints the IP address at which it listens.
#include "check.h"

#include <fcntl.h>
#include <netdb.h>
#include <sys/socket.h>

int main(void)
{
    enum { MOST_DESCRIPTORS = 256 };
    bool is_inherited[MOST_DESCRIPTORS]; // MPICH's launcher leaves its own socket open
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
        is_inherited[fd] = fcntl(fd, F_GETFD) >= 0;
    MPI_Init(NULL, NULL);
    const int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    for (int distance = 1, got; distance < size; distance++)
        MPI_Sendrecv(&rank, 1, MPI_INT, (rank + distance) % size, 0, &got, 1, MPI_INT,
                     MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
        struct sockaddr_storage name = {0};
        socklen_t bytes = sizeof name;
        int listens = 0;
        char text[NI_MAXHOST];
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        if (listens && !is_inherited[fd] &&
            getsockname(fd, (struct sockaddr *)&name, &bytes) == 0 && name.ss_family != AF_UNIX &&
            getnameinfo((struct sockaddr *)&name, bytes, text, sizeof text, NULL, 0,
                        NI_NUMERICHOST) == 0)
            printf("%s\n", text);
    }
    MPI_Finalize();
}

// Writes a file of numbers and their squares, and then scans it and looks rows up in it.
// The Arrow structs are filled in by hand here. A library such as nanoarrow does that for you.

#include <arrow/c/abi.h>
#include <bifolio.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { COLUMNS = 2, BATCH_ROWS = 1000, BATCHES = 5 };

static void check(BifolioStatus status) {
    if (status != BIFOLIO_STATUS_OK) {
        fprintf(stderr, "%s\n", bifolio_last_error());
        exit(EXIT_FAILURE);
    }
}

// Writing: a stream that makes its batches as they are asked for.

struct SchemaMemory {
    struct ArrowSchema columns[COLUMNS];
    struct ArrowSchema *children[COLUMNS];
};

struct BatchMemory {
    int64_t values[COLUMNS][BATCH_ROWS];
    const void *buffers[COLUMNS][2];
    struct ArrowArray columns[COLUMNS];
    struct ArrowArray *children[COLUMNS];
    const void *no_nulls[1];
};

static void release_schema(struct ArrowSchema *schema) {
    free(schema->private_data);
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array) {
    free(array->private_data);
    array->release = NULL;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    (void)stream;
    static const char *const names[COLUMNS] = {"number", "square"};
    struct SchemaMemory *memory = malloc(sizeof *memory);
    if (!memory) return ENOMEM;
    for (int column = 0; column < COLUMNS; column++) {
        memory->columns[column] = (struct ArrowSchema){.format = "l", .name = names[column], .release = release_schema};
        memory->children[column] = &memory->columns[column];
    }
    *out = (struct ArrowSchema){
        .format = "+s", .n_children = COLUMNS, .children = memory->children,
        .release = release_schema, .private_data = memory,
    };
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    int64_t *next_number = stream->private_data;
    if (*next_number == BATCHES * BATCH_ROWS) {
        out->release = NULL;
        return 0;
    }
    struct BatchMemory *memory = calloc(1, sizeof *memory);
    if (!memory) return ENOMEM;
    for (int row = 0; row < BATCH_ROWS; row++) {
        int64_t number = *next_number + row;
        memory->values[0][row] = number;
        memory->values[1][row] = number * number;
    }
    *next_number += BATCH_ROWS;
    for (int column = 0; column < COLUMNS; column++) {
        memory->buffers[column][1] = memory->values[column];
        memory->columns[column] = (struct ArrowArray){
            .length = BATCH_ROWS, .n_buffers = 2, .buffers = memory->buffers[column], .release = release_array,
        };
        memory->children[column] = &memory->columns[column];
    }
    *out = (struct ArrowArray){
        .length = BATCH_ROWS, .n_buffers = 1, .buffers = memory->no_nulls,
        .n_children = COLUMNS, .children = memory->children,
        .release = release_array, .private_data = memory,
    };
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    (void)stream;
    return "out of memory";
}

static void release_stream(struct ArrowArrayStream *stream) {
    stream->release = NULL;
}

static void write_squares(const char *path) {
    int64_t next_number = 0;
    struct ArrowArrayStream batches = {get_schema, get_next, get_last_error, release_stream, &next_number};
    const char *options[] = {"index=square", NULL};
    check(bifolio_write(path, options, &batches));
}

// Reading.

// Prints the first column of a stream, and releases the stream.
static void print_numbers(const char *title, struct ArrowArrayStream *stream) {
    printf("%s:", title);
    for (;;) {
        struct ArrowArray batch;
        if (stream->get_next(stream, &batch) != 0) {
            fprintf(stderr, "%s\n", stream->get_last_error(stream));
            exit(EXIT_FAILURE);
        }
        if (!batch.release) break;
        const struct ArrowArray *column = batch.children[0];
        const int64_t *values = column->buffers[1];
        for (int64_t row = 0; row < batch.length; row++) {
            printf(" %" PRId64, values[column->offset + row]);
        }
        batch.release(&batch);
    }
    printf("\n");
    stream->release(stream);
}

int main(int argc, char **argv) {
    const char *path = argc > 1 ? argv[1] : "squares.bfo";
    write_squares(path);

    BifolioReader *reader;
    check(bifolio_open(path, NULL, &reader));

    uint64_t rows;
    struct ArrowSchema schema;
    check(bifolio_num_rows(reader, &rows));
    check(bifolio_schema(reader, &schema));
    printf("%" PRIu64 " rows of %s and %s\n", rows, schema.children[0]->name, schema.children[1]->name);
    schema.release(&schema);

    struct ArrowArrayStream stream;
    const char *number[] = {"number", NULL};
    check(bifolio_scan(reader, number, "square BETWEEN 100 AND 150", NULL, &stream));
    print_numbers("roots of 100 to 150", &stream);

    const char *square[] = {"square", NULL};
    const uint64_t wanted[] = {4000, 7, 7};
    check(bifolio_take(reader, square, wanted, 3, NULL, &stream));
    print_numbers("squares of 4000, 7 and 7", &stream);

    if (bifolio_scan(reader, NULL, "cube > 8", NULL, &stream) == BIFOLIO_STATUS_INVALID_INPUT) {
        printf("refused: %s\n", bifolio_last_error());
    }
    bifolio_close(reader);
    return EXIT_SUCCESS;
}

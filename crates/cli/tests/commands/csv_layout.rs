//! Delimiters, quotes, headers and rows.

use crate::*;

const TYPES: &str = "Int64 Utf8 Float64";
const CLEAN: &str = "id,city,price\n1,\"Lima, Peru\",2.5\n2,Oslo,\n";

#[test]
fn each_way_to_save_a_table_gives_the_same_table() {
    for saved in [
        CLEAN.replace('\n', "\r\n").as_str(),
        &CLEAN.replace('\n', "\r"),
        &CLEAN.replace('\n', "\r\r\n"),
        CLEAN.trim_end(),
        "\n\nid,city,price\n\n1,\"Lima, Peru\",2.5\n   \n2,Oslo,\n\n",
        "id,city,price\n,,\n1,\"Lima, Peru\",2.5\n2,Oslo,\n,,\n,,\n",
        "id;city;price\n1;Lima, Peru;2,5\n2;Oslo;\n",
        "id\tcity\tprice\n1\tLima, Peru\t2.5\n2\tOslo\t\n",
        "id|city|price\n1|Lima, Peru|2.5\n2|Oslo|\n",
        "sep=^\r\nid^city^price\n1^Lima, Peru^2.5\n2^Oslo^\n",
        "\"id\",\"city\",\"price\"\n\"1\",\"Lima, Peru\",\"2.5\"\n\"2\",\"Oslo\",\"\"\n",
        "id, city, price\n1, \"Lima, Peru\" , 2.5\n2, Oslo, \n",
        "id ,city ,price \n1 ,\"Lima, Peru\", 2.5\n2,Oslo,\n",
        "id,city,price,\n1,\"Lima, Peru\",2.5,\n2,Oslo,,\n",
        "id,city,price\n1,\"Lima, Peru\",2.5,\n2,Oslo,,\n",
    ] {
        read("a.csv", saved, &[]).is(TYPES, CLEAN);
    }
}

#[test]
fn what_is_above_the_header_is_skipped_with_a_note() {
    for (title, line) in [
        ("Sales\n", 2),
        ("Sales, first quarter\n\n", 3),
        ("Sales,,\n,,\n", 3),
        ("Exported,2024-03-04,\nBy,Ann,\n,,\n", 4),
        ("# made by hand, in Oslo\n", 2),
    ] {
        let table = read("a.csv", format!("{title}{CLEAN}"), &[]);
        table.is(TYPES, CLEAN).notes(&format!("line {line} is the header"));
    }
    read("a.csv", "Sales\nland;2023;2024\nPE;1,5;2\n", &[])
        .is("Utf8 Float64 Int64", "land,2023,2024\nPE,1.5,2\n");
    read("a.csv", format!("a,b,c\n{CLEAN}"), &["--skip-lines", "1"]).is(TYPES, CLEAN);
}

#[test]
fn no_row_of_data_is_taken_for_a_title() {
    for (csv, table) in [
        ("name,\nalice,x\nbob,y\n", "name,column_2\nalice,x\nbob,y\n"),
        ("name,\n\nalice,x\nbob,y\n", "name,column_2\nalice,x\nbob,y\n"),
        ("name,\nalice,\nbob,y\ncy,z\n", "name,column_2\nalice,\nbob,y\ncy,z\n"),
        ("name,\nalice,1\n\nbob,y\ncy,z\n", "name,column_2\nalice,1\nbob,y\ncy,z\n"),
        ("name,\nalice,2000\nbob,3500\n", "name,column_2\nalice,2000\nbob,3500\n"),
        ("a,b,,\nc,d,e,f\ng,h,i,j\n", "a,b,column_3,column_4\nc,d,e,f\ng,h,i,j\n"),
        ("id,\n1,\nx,y\n2,z\n", "id,column_2\n1,\nx,y\n2,z\n"),
        ("#tag,\n#a,\nb,c\nd,e\n", "#tag,column_2\n#a,\nb,c\nd,e\n"),
        ("tags\na|b\nc|d\n", "tags\n\"a|b\"\n\"c|d\"\n"),
    ] {
        assert_eq!(read("a.csv", csv, &[]).csv, table);
    }
    read("a.csv", "Sales,\nname,city\nAnn,Oslo\n", &[])
        .notes("if it is a title, pass --skip-lines");
}

#[test]
fn a_title_is_told_by_its_width_by_an_empty_row_or_by_the_header_below() {
    for (title, table) in [
        ("Sales\n", "name,city\nAnn,Oslo\n"),
        ("Sales,\n,\n", "name,city\nAnn,Oslo\n"),
        ("Sales,\n", "name,price\nAnn,$5\n"),
        ("Sales,,\n", "land,2023,2024\nPE,1,2\n"),
    ] {
        assert_eq!(read("a.csv", format!("{title}{table}"), &[]).csv, table);
    }
}

#[test]
fn backslash_escapes_are_read_with_a_flag() {
    const FLAG: [&str; 1] = ["--backslash-escapes"];
    let quoted = "a,b\n\"say \\\"hi\\\", Bo\",\"C:\\\\\"\nx\\,y,\\d\n";
    refuses("a.csv", quoted, "--backslash-escapes");
    read("a.csv", quoted, &FLAG).is("Utf8 Utf8", "a,b\n\"say \"\"hi\"\", Bo\",C:\\\n\"x,y\",\\d\n");
    let dump = "a\tb\nx\\ty\\nz\t1\n\\N\t\\N\n\\\\N\t2\ntwo\\\nlines\t3\n";
    read("a.tsv", dump, &FLAG).is("Utf8 Int64", "a,b\n\"x\ty\nz\",1\n,\n\\N,2\n\"two\nlines\",3\n");
    read("a.csv", "a\nC:\\temp\\new\n", &[]).is("Utf8", "a\nC:\\temp\\new\n");
}

#[test]
fn a_header_with_gaps_and_twins_is_still_the_header() {
    read("a.csv", "a,,c\nx,y,z\n", &[]).is("Utf8 Utf8 Utf8", "a,column_2,c\nx,y,z\n");
    read("a.csv", ",a\nx,y\n", &[]).is("Utf8 Utf8", "column_1,a\nx,y\n");
    read("a.csv", "a,a,a_2\n1,2,3\n", &[]).is("Int64 Int64 Int64", "a,a_3,a_2\n1,2,3\n");
    refuses("a.csv", "a,b\n1,x,2\n3,y,4\n", "line 2: the header has 2 cells, and this row has 3");
}

#[test]
fn a_header_that_looks_like_data_gets_a_note() {
    read("a.csv", "1,x\n2,y\n", &[]).notes("pass --no-header");
    read("a.csv", "1,x\n2,y\n", &["--no-header"]).is("Int64 Utf8", "column_1,column_2\n1,x\n2,y\n");
}

#[test]
fn a_delimiter_that_the_header_lacks_is_text() {
    read("a.csv", "tags\na;b\nc\nd\n", &[]).is("Utf8", "tags\n\"a;b\"\nc\nd\n");
    read("a.csv", "id,tags\n1,a|b\n2,c|d\n", &[])
        .is("Int64 Utf8", "id,tags\n1,\"a|b\"\n2,\"c|d\"\n");
    read("a.csv", "tags\na;b\n", &[]).is("Utf8", "tags\n\"a;b\"\n");
    refuses("a.csv", "price\n1,5\n2,5\n", "--delimiter");
    read("a.csv", "price\n1,5\n2,5\n", &["--delimiter", ";"]).is("Float64", "price\n1.5\n2.5\n");
}

#[test]
fn text_is_kept_exactly() {
    let exact = "a,b\n\"say \"\"hi\"\"\",\"\"\n\"two\r\nlines\",\n\" x \",NA\n\u{FEFF}x,\0\n";
    read("a.csv", exact, &[]).is("Utf8 Utf8", exact).notes("NA is text in column \"b\"");
    read("a.csv", "a\n\u{FEFF}x\n", &[]).is("Utf8", "a\n\u{FEFF}x\n");
    read("a.csv", "a,b\n5\" nail, x \n", &[]).is("Utf8 Utf8", "a,b\n\"5\"\" nail\",\" x \"\n");
    read("a.csv", "a,b\nw, x \n", &["--trim"]).is("Utf8 Utf8", "a,b\nw,x\n");
}

#[test]
fn a_bare_na_is_null_where_text_has_quotes_or_a_flag_says_so() {
    read("a.csv", "\"land\",\"n\"\n\"NA\",1\nNA,2\n", &[]).is("Utf8 Int64", "land,n\nNA,1\n,2\n");
    let table = read("a.csv", "land,n\nPE,-99\nNA,2\n", &["--null", "NA", "--null", "-99"]);
    table.is("Utf8 Int64", "land,n\nPE,\n,2\n");
}

#[test]
fn a_quote_never_swallows_text() {
    refuses("a.csv", "a,b\n1,x\n2,\"open\n3,y\n", "line 3: a quote isn't closed");
    let stray = "a,b\n1,x\n2,\"Big\" Joe\n";
    refuses("a.csv", stray, "line 3: a cell goes on after its closing quote");
    let literal = "a,b\n1,x\n2,\"\"\"Big\"\" Joe\"\n";
    read("a.csv", stray, &["--no-quotes"]).is("Int64 Utf8", literal);
    read("a.tsv", stray.replace(',', "\t"), &[]).is("Int64 Utf8", literal);
}

#[test]
fn odd_rows_name_their_line_and_the_flag_for_them() {
    let short = "a,b\n\"x\ny\",1\nz\n";
    refuses("a.csv", short, "line 4: the header has 2 cells, and this row has 1; --pad-rows");
    read("a.csv", short, &["--pad-rows"]).is("Utf8 Int64", "a,b\n\"x\ny\",1\nz,\n");
    let totals = format!("{CLEAN}Total,,2.5\n\n");
    read("a.csv", &totals, &[]).notes("line 4 looks like totals");
    read("a.csv", &totals, &["--skip-footer", "1"]).is(TYPES, CLEAN);
    read("a.csv", "a,b\n1,2\n,\n", &[]).notes("--keep-empty-rows");
    read("a.csv", "a,b\n1,2\n,\n", &["--keep-empty-rows"]).is("Int64 Int64", "a,b\n1,2\n,\n");
    read("a.csv", "a\n1\n\"\"\n", &[]).is("Int64", "a\n1\n\"\"\n");
}

#[test]
fn blank_lines_in_a_lone_column_may_be_nulls() {
    for line_end in ["\n", "\r\n", "\r"] {
        let csv = "x\n\n1\n\n\n2\n\n".replace('\n', line_end);
        read("a.csv", &csv, &[]).is("Int64", "x\n1\n2\n").notes("--keep-empty-rows");
        read("a.csv", &csv, &["--keep-empty-rows"])
            .is("Int64", "x\n\"\"\n1\n\"\"\n\"\"\n2\n\"\"\n");
        assert_eq!(read("a.csv", "x\n1\n2\n".replace('\n', line_end), &[]).notes, "");
    }
}

import assert from "node:assert/strict";
import * as fc from "fast-check";
import {
  computeMeanDisplacement,
  countNonSteadyVolumes,
  extractRegressors,
  matchColumns,
} from "../../lib/formats/confounds.ts";
import { convertTableToMatrix, formatMatrix, formatTable, parseTable } from "../../lib/formats/table.ts";
import { fromRows, toArrays } from "../../lib/compute/linalg/matrix.ts";
import "../helpers/common.ts";

const parseRows = (text) => toArrays(convertTableToMatrix(parseTable(text)));

const FORMATS = {
  "tabs": "1.5\t-2\n3e-1\t4\n",
  "commas and CRLF": "1.5, -2\r\n0.3, 4\r\n\r\n",
  "aligned spaces": "   1.5   -2\n   .3    +4  \n",
  "a header with spaces in its names": "left hand\tright hand\n1.5\t-2\n0.3\t4",
  "conditions named by numbers": "1,constant\n1.5,−2\n0.3,4\n",
  "quotes": '"a, b","c"\n"1.5","-2"\n"0.3","4"\n',
  "pandas' index": ",a,b\n0.0,1.5,-2\n2.0,0.3,4\n",
  "pandas' numbered columns": "\t0\t1\n0\t1.5\t-2\n1\t0.3\t4\n",
  "R's row names": '"a" "b"\n"1" 1.5 -2\n"2" 0.3 4\n',
  "numpy's comment": "# a b\n1.5 -2\n0.3 4\n",
  "FSL's design.mat":
    "/NumWaves\t2\n/NumPoints\t2\n/PPheights\t\t1.2e+00\t1.0e+00\n\n/Matrix\n1.5e+00\t-2.0e+00\t\n3.0e-01\t4.0e+00\t\n",
  "semicolons and decimal commas": "a;b\n1,5;-2\n0,3;4\n;\n",
};

for (const [name, text] of Object.entries(FORMATS)) {
  Deno.test(`a table with ${name} is read`, () => assert.deepEqual(parseRows(text), [[1.5, -2], [0.3, 4]]));
}

Deno.test("one column with decimal commas is distinguished from two integer columns", () => {
  for (const head of ["", "left hand\n"]) {
    assert.deepEqual(parseRows(head + "0,1257\n0,0031\n1,5\n"), [[0.1257], [0.0031], [1.5]]);
    assert.deepEqual(parseRows(head + "0\n0,1257\n1\n"), [[0], [0.1257], [1]]);
    assert.deepEqual(parseRows(head + "0,1257\r\n-0,25\r\n1,5\r\n"), [[0.1257], [-0.25], [1.5]]);
  }
  assert.deepEqual(parseRows("a,b\n0,1257\n1,25\n2,5\n"), [[0, 1257], [1, 25], [2, 5]]);
  assert.deepEqual(parseRows("1,0\n0,1\n1,1\n"), [[1, 0], [0, 1], [1, 1]]);
  assert.throws(() => parseRows("0,1257\n0,25\n1,5\n"), /line 1 could be one number with a decimal comma, or two/);
});

Deno.test("an invalid or ambiguous table is rejected with its line number", () => {
  const cases = [
    ["1\t2\n\n3\n4\t5\n", /line 3 has 1 values/],
    ["a\tb\n1\tx\n", /line 2, column b holds "x"/],
    ["1\t2\n\t4\n", /line 2, column 1 is empty/],
    ["1.2.3\t2\n3\t4\n", /line 1, column 1/],
    ["1,234\t2\n3\t4\n", /line 1.*decimal point/],
    ["1\tNaN\n3\t4\n", /line 1, column 2/],
    ["1\t1e999\n", /finite/],
    ["a\tb\n", /no rows/],
    ["1\tinf\n3\t4\n", /line 1, column 2/],
    ["0.5\tabout 2\n3\t4\n", /line 1, column 2/],
    ["a\tb\n#DIV/0!\t2\n3\t4\n", /line 2, column a/],
    ["\n\n", /no table/],
  ];
  for (const [text, message] of cases) assert.throws(() => parseRows(text), { code: "BAD_TABLE", message });
});

Deno.test("a written matrix reads back exactly", () => {
  const cell = fc.double({ noNaN: true, noDefaultInfinity: true }).map((x) => x + 0);
  const matrix = fc.integer({ min: 1, max: 4 }).chain((n) =>
    fc.array(fc.array(cell, { minLength: n, maxLength: n }), { minLength: 1 })
  );
  fc.assert(fc.property(matrix, (rows) => assert.deepEqual(parseRows(formatMatrix(fromRows(rows))), rows)));
});

Deno.test("text in a written table is escaped against spreadsheet formulas", () => {
  assert.equal(
    formatTable(["a", "b", "c", "d"], [["=1+1", "x\ty\nz", undefined, -1]]),
    "a\tb\tc\td\n'=1+1\tx y z\tn/a\t-1\n",
  );
});

Deno.test("confounds are matched by pattern, imputed, and searched for dummy scans", () => {
  const table = parseTable(
    "rot_x\trot_x_derivative1\tframewise_displacement\tnon_steady_state_outlier00\tnon_steady_state_outlier01\n" +
      "1\tn/a\tn/a\t1\t0\n2\t1\t0.9\t0\t1\n5\t3\t0.1\t0\t0\n7\t2\t0.3\t0\t0\n",
  );
  assert.deepEqual([matchColumns(table, ["rot_?"]), matchColumns(table, ["rot*", "rot_x"]).length], [["rot_x"], 2]);
  assert.throws(() => matchColumns(table, ["rot.x"]), /no column matches "rot.x"/);
  assert.deepEqual(toArrays(extractRegressors(table, ["rot_x_derivative1"], 0)), [[2, 1, 3, 2]]);
  assert.deepEqual([countNonSteadyVolumes(table), computeMeanDisplacement(table, 2)], [2, 0.2]);
});

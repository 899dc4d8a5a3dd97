// What the .mem files beside this mean, as combinational Verilog. All words are two's complement.

// NAME.rules.mem has lo, hi, bias and shift for each input, for each cell or once for all.
// NAME.map.mem has each cell's table, and NAME.tables.mem the tables end to end.
module tluforge_lookup #(
    parameter NAME = "", CELLS = 1, RULES = 1, TABLES = 1, ENTRIES = 2,
    parameter SECOND_BITS = 0, // of the second input's index, if there is one
    parameter WIDTH = 8, SIGNED = 1
) (
    input [31:0] channel,
    input signed [63:0] x, y,
    output signed [63:0] result
);
    localparam WORDS = SECOND_BITS > 0 ? 8 : 4;
    reg signed [63:0] rules[0:RULES*WORDS-1];
    reg [31:0] map[0:CELLS-1];
    reg [WIDTH-1:0] tables[0:TABLES*ENTRIES-1];
    initial begin
        $readmemh({NAME, ".rules.mem"}, rules);
        $readmemh({NAME, ".map.mem"}, map);
        $readmemh({NAME, ".tables.mem"}, tables);
    end

    function [63:0] place(input signed [63:0] value, lo, hi, bias, shift);
        place = ((value < lo ? lo : value > hi ? hi : value) - lo + bias) >> shift;
    endfunction

    wire [31:0] at = RULES > 1 ? channel * WORDS : 0;
    wire [31:0] last = at + WORDS - 4;
    wire [63:0] row = place(x, rules[at], rules[at+1], rules[at+2], rules[at+3]);
    wire [63:0] column = place(y, rules[last], rules[last+1], rules[last+2], rules[last+3]);
    wire [63:0] entry = SECOND_BITS > 0 ? row << SECOND_BITS | column : row;
    wire [WIDTH-1:0] word = tables[map[channel] * ENTRIES + entry];
    assign result = {{64 - WIDTH{SIGNED != 0 && word[WIDTH-1]}}, word};
endmodule

// NAME.rules.mem has the multiplier, the shift, the zero point, lo and hi, likewise.
module tluforge_rebase #(
    parameter NAME = "", RULES = 1,
    parameter [47:0] SCHEME = "up" // or "away", "floor" or "double"
) (
    input [31:0] channel,
    input signed [63:0] x, y,
    output signed [63:0] result
);
    reg signed [63:0] rules[0:RULES*5-1];
    initial $readmemh({NAME, ".rules.mem"}, rules);

    function signed [127:0] up(input signed [127:0] value, input [63:0] bits);
        up = (value + (128'sd1 <<< bits >>> 1)) >>> bits;
    endfunction

    function signed [127:0] away(input signed [127:0] value, input [63:0] bits);
        away = value < 0 ? -up(-value, bits) : up(value, bits);
    endfunction

    wire [31:0] at = RULES > 1 ? channel * 5 : 0;
    wire signed [127:0] multiplier = rules[at], zero = rules[at+2], lo = rules[at+3], hi = rules[at+4];
    wire [63:0] shift = rules[at+1];
    wire [63:0] first = shift < 31 ? shift : 31;
    wire signed [127:0] product = x * multiplier;
    wire signed [127:0] scaled = zero + (SCHEME == "up" ? up(product, shift)
                                       : SCHEME == "away" ? away(product, shift)
                                       : SCHEME == "double" ? away(up(product, first), shift - first)
                                       : product >>> shift);
    assign result = scaled < lo ? lo : scaled > hi ? hi : scaled;
endmodule

// NAME.map.mem has each cell's form, and NAME.rules.mem the rules of each form: one, or those of a
// join's two terms and then that of its result. A rule is eight words, of one of two kinds:
//     1, first, last, multiplier, offset, shift, lo, hi
//     2, n, a list of n rising thresholds, a list of n + 1 values
// A list is first, step and start. Its number i is first + step * i, plus word start + i of
// NAME.heights.mem unless start is -1.
module tluforge_form #(
    parameter NAME = "", CELLS = 1, FORMS = 1,
    parameter [55:0] JOIN = "none", // or "sum" or "product"
    parameter HEIGHTS = 1, WIDTH = 1,
    parameter DEPTH = 1 // the bits of the greatest n
) (
    input [31:0] channel,
    input signed [63:0] x, y,
    output signed [63:0] result
);
    localparam WORDS = JOIN == "none" ? 8 : 24;
    reg signed [63:0] rules[0:FORMS*WORDS-1];
    reg [31:0] map[0:CELLS-1];
    reg [WIDTH-1:0] heights[0:HEIGHTS-1];
    initial begin
        $readmemh({NAME, ".rules.mem"}, rules);
        $readmemh({NAME, ".map.mem"}, map);
        $readmemh({NAME, ".heights.mem"}, heights);
    end

    function signed [63:0] clamp(input signed [63:0] value, lo, hi);
        clamp = value < lo ? lo : value > hi ? hi : value;
    endfunction

    function signed [63:0] affine(input [31:0] rule, input signed [63:0] value);
        affine = clamp((rules[rule+3] * clamp(value, rules[rule+1], rules[rule+2]) + rules[rule+4])
                       >>> rules[rule+5], rules[rule+6], rules[rule+7]);
    endfunction

    function signed [63:0] number(input [31:0] list, input signed [63:0] i);
        number = rules[list] + rules[list+1] * i + (rules[list+2] < 0 ? 0 : heights[rules[list+2]+i]);
    endfunction

    // How many thresholds are at most the value, a bit at a time.
    function signed [63:0] reached(input [31:0] rule, input signed [63:0] value);
        reg signed [63:0] leap;
        begin
            reached = 0;
            for (leap = 1 << (DEPTH - 1); leap > 0; leap = leap >>> 1)
                if (reached + leap <= rules[rule+1] && number(rule + 2, reached + leap - 1) <= value)
                    reached = reached + leap;
        end
    endfunction

    function signed [63:0] apply(input [31:0] rule, input signed [63:0] value);
        apply = rules[rule] == 1 ? affine(rule, value) : number(rule + 5, reached(rule, value));
    endfunction

    function signed [63:0] form(input [31:0] rule, input signed [63:0] a, b);
        if (JOIN == "sum") form = apply(rule + 16, apply(rule, a) + apply(rule + 8, b));
        else if (JOIN == "product") form = apply(rule + 16, apply(rule, a) * apply(rule + 8, b));
        else form = apply(rule, a);
    endfunction

    assign result = form(map[channel] * WORDS, x, y);
endmodule

// Drives a site with NAME.vectors.mem, which has a cell, two inputs and the result on each line.
module tluforge_test #(parameter NAME = "", VECTORS = 1) (
    output reg [31:0] channel,
    output reg signed [63:0] x, y,
    input signed [63:0] result
);
    reg [63:0] vectors[0:4*VECTORS-1];
    integer i;
    initial begin
        $readmemh({NAME, ".vectors.mem"}, vectors);
        for (i = 0; i < VECTORS; i = i + 1) begin
            #1 {channel, x, y} = {vectors[4*i][31:0], vectors[4*i+1], vectors[4*i+2]};
            #1 if (result !== vectors[4*i+3] || ^result === 1'bx)
                $fatal(1, "FAIL %0s: cell %0d, inputs %0d and %0d give %0d", NAME, channel, x, y, result);
        end
        $display("PASS %0s: %0d vectors", NAME, VECTORS);
    end
endmodule

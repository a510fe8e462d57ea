// Input for the F# compiler, never run. Each language feature wakes another part of the checker and the optimizer.
module Calculator

open System

type Expr =
    | Number of float
    | Variable of string
    | Binary of Operator * Expr * Expr
    | Let of name: string * value: Expr * body: Expr

and Operator =
    | Add
    | Multiply
    | Divide

type Scope = { Bindings: Map<string, float>; Depth: int }

type Tree<'T when 'T: comparison> =
    | Leaf
    | Node of Tree<'T> * 'T * Tree<'T>

type ResultBuilder() =
    member _.Bind(value, next) = Result.bind next value
    member _.Return value = Ok value
    member _.ReturnFrom(value: Result<'T, string>) = value

let result = ResultBuilder()

let (|Float|_|) (text: string) =
    match Double.TryParse text with
    | true, value -> Some value
    | _ -> None

let (|Zero|NonZero|) value = if value = 0.0 then Zero else NonZero value

let rec parse stack tokens =
    match tokens, stack with
    | [], [ expr ] -> Ok expr
    | [], _ -> Error $"{List.length stack} operands are left"
    | "+" :: rest, b :: a :: below -> parse (Binary(Add, a, b) :: below) rest
    | "*" :: rest, b :: a :: below -> parse (Binary(Multiply, a, b) :: below) rest
    | "/" :: rest, b :: a :: below -> parse (Binary(Divide, a, b) :: below) rest
    | Float value :: rest, _ -> parse (Number value :: stack) rest
    | name :: rest, _ -> parse (Variable name :: stack) rest

let rec evaluate scope expr =
    result {
        match expr with
        | Number value -> return value
        | Variable name ->
            match scope.Bindings.TryFind name with
            | Some value -> return value
            | None -> return! Error(sprintf "%s is not bound at depth %d" name scope.Depth)
        | Let(name, value, body) ->
            let! bound = evaluate scope value
            return! evaluate { Bindings = scope.Bindings.Add(name, bound); Depth = scope.Depth + 1 } body
        | Binary(operator, left, right) ->
            let! a = evaluate scope left
            let! b = evaluate scope right
            match operator, b with
            | Add, _ -> return a + b
            | Multiply, _ -> return a * b
            | Divide, Zero -> return! Error "division by zero"
            | Divide, NonZero divisor -> return a / divisor
    }

let rec insert item tree =
    match tree with
    | Leaf -> Node(Leaf, item, Leaf)
    | Node(left, pivot, right) when item < pivot -> Node(insert item left, pivot, right)
    | Node(left, pivot, right) -> Node(left, pivot, insert item right)

let rec inOrder tree =
    seq {
        match tree with
        | Leaf -> ()
        | Node(left, item, right) ->
            yield! inOrder left
            yield item
            yield! inOrder right
    }

let inline sumOfSquares items = items |> Seq.sumBy (fun item -> item * item)

let evaluateAll scope (lines: string list) =
    async {
        let run (line: string) = line.Split ' ' |> List.ofArray |> parse [] |> Result.bind (evaluate scope)
        let! outcomes = Async.Parallel [ for line in lines -> async { return run line } ]
        let values = outcomes |> Array.choose Result.toOption
        return Array.foldBack insert values Leaf |> inOrder |> sumOfSquares
    }

package demangle

import "strings"

var javaPrimitives = [256]string{
	'B': "byte", 'C': "char", 'D': "double", 'F': "float", 'I': "int", 'J': "long", 'S': "short", 'Z': "boolean",
}

func mayBeJava(name string) bool { return strings.HasPrefix(name, "L") && strings.Contains(name, ";") }

// java reads what perf's JVMTI agent writes: a class's descriptor, a method's name and the method's
// descriptor (JVM specification, 4.3), as in "Lshop/Cart;total(I)J". Like perf it drops the return type.
// Unlike perf it keeps the brackets of an array of objects, which perf loses or gives to a later parameter.
func java(mangled string) (string, bool) {
	s := scanner{input: mangled}
	class := javaType(&s)
	method := s.upTo('(')
	var parameters []string
	for s.before(')') {
		parameters = append(parameters, javaType(&s))
	}
	if !s.accept('V') {
		javaType(&s)
	}
	if s.failed || s.rest() != "" || method == "" || strings.ContainsAny(method, ";/[") {
		return "", false
	}
	if method[0] != '<' { // perf prints Cart<init>()
		class += "."
	}
	return class + method + "(" + strings.Join(parameters, ", ") + ")", true
}

// javaType reads a FieldType.
func javaType(s *scanner) string {
	dimensions := 0
	for s.accept('[') {
		dimensions++
	}
	tag := s.next()
	name := javaPrimitives[tag]
	if tag == 'L' {
		name = strings.ReplaceAll(s.upTo(';'), "/", ".")
	}
	if name == "" || strings.ContainsAny(name, "()[") {
		s.fail()
	}
	return name + strings.Repeat("[]", dimensions)
}

// Prints the fields of cpython.Layout as the headers of one CPython have them.
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define VALUE(name, value) printf(#name " %ld\n", (long)(value))
#define FIELD(name, type, member) VALUE(name, offsetof(type, member))

static void threads(void) {
#if PY_MINOR_VERSION >= 13
	FIELD(DebugVersion, _Py_DebugOffsets, version);
	FIELD(DebugFreeThreaded, _Py_DebugOffsets, free_threaded);
	FIELD(DebugInterpreters, _Py_DebugOffsets, runtime_state.interpreters_head);
	FIELD(DebugInterpreterNext, _Py_DebugOffsets, interpreter_state.next);
	FIELD(DebugInterpreterThreads, _Py_DebugOffsets, interpreter_state.threads_head);
	FIELD(ThreadFrame, PyThreadState, current_frame);
#else
	FIELD(RuntimeInterpreters, _PyRuntimeState, interpreters.head);
	FIELD(InterpreterNext, PyInterpreterState, next);
#if PY_MINOR_VERSION >= 11
	FIELD(InterpreterThreads, PyInterpreterState, threads.head);
	FIELD(ThreadCFrame, PyThreadState, cframe);
	FIELD(CFrameFrame, _PyCFrame, current_frame);
	FIELD(CFramePrevious, _PyCFrame, previous);
#else
	FIELD(InterpreterThreads, PyInterpreterState, tstate_head);
	FIELD(ThreadFrame, PyThreadState, frame);
#endif
#endif
#if PY_MINOR_VERSION == 10
	FIELD(ThreadCFrame, PyThreadState, cframe);
	FIELD(CFramePrevious, CFrame, previous);
#endif
	FIELD(ThreadNext, PyThreadState, next);
	FIELD(ThreadPthread, PyThreadState, thread_id);
#if PY_MINOR_VERSION >= 11
	FIELD(ThreadTID, PyThreadState, native_thread_id);
#endif
}

static void frames(void) {
#if PY_MINOR_VERSION <= 10
	FIELD(FramePrevious, PyFrameObject, f_back);
	FIELD(FrameCode, PyFrameObject, f_code);
	FIELD(FrameLasti, PyFrameObject, f_lasti);
#else
	FIELD(FramePrevious, _PyInterpreterFrame, previous);
	FIELD(FrameOwner, _PyInterpreterFrame, owner);
#if PY_MINOR_VERSION >= 13
	FIELD(FrameCode, _PyInterpreterFrame, f_executable);
	FIELD(FrameInstruction, _PyInterpreterFrame, instr_ptr);
#else
	FIELD(FrameCode, _PyInterpreterFrame, f_code);
	FIELD(FrameInstruction, _PyInterpreterFrame, prev_instr);
#endif
#endif
#if PY_MINOR_VERSION == 11
	FIELD(FrameIsEntry, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION >= 14
	VALUE(OwnerEntry, FRAME_OWNED_BY_INTERPRETER);
#elif PY_MINOR_VERSION >= 12
	VALUE(OwnerEntry, FRAME_OWNED_BY_CSTACK);
#endif
}

static void objects(void) {
	FIELD(CodeFile, PyCodeObject, co_filename);
	FIELD(CodeName, PyCodeObject, co_name);
	FIELD(CodeFirstLine, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION == 9
	FIELD(CodeLines, PyCodeObject, co_lnotab);
#else
	FIELD(CodeLines, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION >= 11
	FIELD(CodeInstructions, PyCodeObject, co_code_adaptive);
#endif
	VALUE(ASCIIData, sizeof(PyASCIIObject));
	VALUE(CompactData, sizeof(PyCompactUnicodeObject));
	FIELD(ObjectType, PyObject, ob_type);
	FIELD(TypeName, PyTypeObject, tp_name);
	FIELD(TypeDealloc, PyTypeObject, tp_dealloc);
	FIELD(BytesSize, PyVarObject, ob_size);
	FIELD(BytesData, PyBytesObject, ob_sval);
	FIELD(UnicodeLength, PyASCIIObject, length);
	FIELD(UnicodeState, PyASCIIObject, state);
}

static void exceptions(void) {
	FIELD(ThreadHandling, PyThreadState, exc_info);
#if PY_MINOR_VERSION <= 10
	FIELD(HandlingValue, _PyErr_StackItem, exc_value);
#else
	_Static_assert(offsetof(_PyErr_StackItem, exc_value) == 0, "HandlingValue");
	FIELD(FrameObjectFrame, PyFrameObject, f_frame);
#endif
	FIELD(ExceptionTraceback, PyBaseExceptionObject, traceback);
	FIELD(TracebackNext, PyTracebackObject, tb_next);
	FIELD(TracebackFrame, PyTracebackObject, tb_frame);
	FIELD(TracebackLasti, PyTracebackObject, tb_lasti);
}

int main(void) {
	VALUE(Minor, PY_MINOR_VERSION);
	threads();
	frames();
	objects();
	exceptions();
	return 0;
}
